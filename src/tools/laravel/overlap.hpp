#pragma once

#include "route.hpp"

namespace throttlegate::tools::laravel {

/// Whether some host and path may fit both. In doubt they do, which only costs a line of config.
[[nodiscard]] bool share_a_url(const Route& a, const Route& b);

/// Likewise, with a method that both take.
[[nodiscard]] bool share_a_request(const Route& a, const Route& b);

/// Whether `wide` surely takes every request that `narrow` does.
[[nodiscard]] bool covers(const Route& wide, const Route& narrow);

[[nodiscard]] bool takes_method(const Route& route, std::string_view method);

}  // namespace throttlegate::tools::laravel

#pragma once

#include <string>

#include "throttlegate/config/config.hpp"

namespace throttlegate::tools {

/// What `check` prints: the routes in the order in which they match, each with its chain, and then the buckets.
[[nodiscard]] std::string describe_routes(const config::Config& config);

}  // namespace throttlegate::tools

#pragma once

#include "throttlegate/http/head.hpp"

namespace throttlegate::http {

/// Sets the path, query and authority from the target; false if that is of no form that the gateway serves.
[[nodiscard]] bool split_target(RequestHead& head) noexcept;

/// Whether Host and the target leave no doubt about which host is meant.
[[nodiscard]] bool names_one_host(const RequestHead& head) noexcept;

}  // namespace throttlegate::http

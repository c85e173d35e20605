#pragma once

#include <string>

#include "throttlegate/config/config.hpp"

namespace throttlegate::tools {

/// What `check` prints: listeners, upstreams, the routes in matching order with their chains, and the buckets.
[[nodiscard]] std::string describe_routes(const config::Config& config);

}  // namespace throttlegate::tools

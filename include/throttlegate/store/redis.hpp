#pragma once

#include <memory>

#include "throttlegate/store/shared.hpp"

namespace throttlegate::store {

/// Counts on one Redis server or on a Cluster, whichever the configured address turns out to be. Throws if the
/// settings cannot be used.
[[nodiscard]] std::unique_ptr<SharedStore> make_redis(const SharedOptions& options);

}  // namespace throttlegate::store

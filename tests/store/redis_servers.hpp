#pragma once

#include "store/backend.hpp"

namespace throttlegate::store {

/// Both start their servers on first use, and keep them until the test program ends.
Submit open_redis();
Submit open_redis_cluster();

}  // namespace throttlegate::store

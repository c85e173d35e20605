#pragma once

#include <memory>

#include "throttlegate/store/shared.hpp"

namespace throttlegate::store {

/// Counts in a PostgreSQL table, which it creates and sweeps. Throws, without quoting it, if the URL cannot be used.
[[nodiscard]] std::unique_ptr<SharedStore> make_postgres(const SharedOptions& options);

}  // namespace throttlegate::store

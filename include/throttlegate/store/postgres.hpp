#pragma once

#include <memory>
#include <string>

#include "throttlegate/store/shared.hpp"

namespace throttlegate::store {

/// Counts in a PostgreSQL table, which it creates and sweeps. Throws, without quoting it, if the URL cannot be used.
[[nodiscard]] std::unique_ptr<SharedStore> make_postgres(const SharedOptions& options);

/// Why make_postgres() would refuse this URL; empty if it would not.
[[nodiscard]] std::string check_postgres_url(const std::string& url);

}  // namespace throttlegate::store

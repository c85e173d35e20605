#pragma once

#include "store/backend.hpp"

namespace throttlegate::store {

/// An unused scope on a PostgreSQL server, which the first call starts.
Submit open_postgres();

}  // namespace throttlegate::store

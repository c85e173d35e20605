#pragma once

#include <string>
#include <string_view>

#include "throttlegate/base/result.hpp"

namespace throttlegate::tools::laravel {

/// Both are safe for a terminal.
struct Imported {
  std::string config;  ///< YAML that loads once each empty `limit` is filled in.
  std::string report;  ///< Warnings, and what is left to do.
};

/// Makes a config of what `php artisan route:list --json` prints.
[[nodiscard]] base::Result<Imported> import_routes(std::string_view route_list);

}  // namespace throttlegate::tools::laravel

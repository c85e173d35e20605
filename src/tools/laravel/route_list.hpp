#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "throttlegate/base/result.hpp"

namespace throttlegate::tools::laravel {

/// A route in Laravel's words.
struct ListedRoute {
  std::string domain;
  std::vector<std::string> methods;  ///< In upper case.
  std::string uri;
  std::vector<std::string> middleware;
};

/// Finds the JSON among whatever else PHP printed.
[[nodiscard]] base::Result<std::vector<ListedRoute>> read_route_list(std::string_view text);

}  // namespace throttlegate::tools::laravel

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "route_list.hpp"
#include "throttlegate/policy/path_pattern.hpp"
#include "throttles.hpp"
#include "warnings.hpp"

namespace throttlegate::tools::laravel {

/// A route in a config's words.
struct Route {
  std::string host;                  ///< Empty for any.
  std::vector<std::string> methods;  ///< Empty for any; without the HEAD that GET brings.
  policy::PathPattern path;
  std::vector<std::string> throttles;

  /// "GET|POST", or "ANY".
  [[nodiscard]] std::string method_text() const;

  /// For messages: "GET example.com/login".
  [[nodiscard]] std::string label() const;
};

/// Nothing, and a warning, if a config cannot hold the route.
[[nodiscard]] std::optional<Route> translate_route(const ListedRoute& listed, ThrottleReader& throttles,
                                                   Warnings& warnings);

}  // namespace throttlegate::tools::laravel

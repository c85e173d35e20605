#pragma once

#include <string>
#include <vector>

#include "route.hpp"

namespace throttlegate::tools::laravel {

/// Routes of one host and one part of the app, either all with throttles or all without.
struct Group {
  std::string area;  ///< The first segment of their paths; empty for a mixed lot.
  std::vector<Route> routes;
};

/// Puts routes into the order in which Laravel tries them, as far as the list tells: fallbacks last and, if the list
/// has lost the order, literals before patterns.
void sort_for_matching(std::vector<Route>& routes, bool is_alphabetical);

/// Leaves out the routes without throttles that a request would not miss, and warns of routes that others hide.
[[nodiscard]] std::vector<Route> keep_needed(const std::vector<Route>& routes, Warnings& warnings);

/// Two routes change places only if no request fits both.
[[nodiscard]] std::vector<Group> make_groups(std::vector<Route> routes);

}  // namespace throttlegate::tools::laravel

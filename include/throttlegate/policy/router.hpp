#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "throttlegate/http/head.hpp"
#include "throttlegate/policy/route.hpp"

namespace throttlegate::policy {

/// A route that one reading of a request reaches.
struct Match {
  const Route* route = nullptr;

  /// Decoded, one for each of the path's parameter names; empty where an optional one is absent.
  std::span<const std::string_view> parameters;

  [[nodiscard]] std::optional<std::string_view> parameter(std::string_view name) const noexcept;
};

/// The routes that a request pays, the first reading's first. Reusing one allocates nothing.
class Matches {
 public:
  [[nodiscard]] std::span<const Match> all() const noexcept;
};

/// The route table. A look-up costs the same however many routes there are.
class Router {
 public:
  Router();
  Router(std::vector<Route> routes, bool method_override);

  /// Finds the first route in file order for each way in which an app might read the path and method.
  /// `out` holds views into `request` and into itself.
  void match(const http::RequestHead& request, Matches& out) const;

  [[nodiscard]] std::span<const Route> routes() const noexcept;
  [[nodiscard]] bool method_override() const noexcept;
};

/// A CORS preflight, which is free unless its route names OPTIONS.
[[nodiscard]] bool is_preflight(const http::RequestHead& request) noexcept;

struct RouteWarning {
  std::size_t route = 0;  ///< Index into Router::routes().
  std::string message;
};

/// Routes that can never match, and throttles that a `_method` in a POST's body could dodge.
[[nodiscard]] std::vector<RouteWarning> find_route_warnings(const Router& router);

}  // namespace throttlegate::policy

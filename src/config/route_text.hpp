#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "throttlegate/base/result.hpp"

namespace throttlegate::config {

/// In upper case and without repeats; empty for any method.
using Methods = std::vector<std::string>;

struct RouteText {
  Methods methods;
  std::string path;
};

/// "GET", "get|post" or "ANY".
[[nodiscard]] base::Result<Methods> parse_methods(std::string_view text);

/// "[METHOD[|METHOD]] PATH".
[[nodiscard]] base::Result<RouteText> parse_route_text(std::string_view text);

/// The methods that both take, given that GET takes HEAD too; nothing if there are none.
[[nodiscard]] std::optional<Methods> intersect(const Methods& route, const Methods& group);

}  // namespace throttlegate::config

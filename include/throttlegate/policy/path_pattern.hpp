#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "throttlegate/base/result.hpp"

namespace throttlegate::policy {

/// A route's path: "/posts/{id}.json", "/posts/{page?}", "/files/{rest...}".
class PathPattern {
 public:
  /// A leading slash may be left out, and trailing ones mean nothing.
  [[nodiscard]] static base::Result<PathPattern> parse(std::string_view text);

  /// With one leading slash and no trailing one.
  [[nodiscard]] const std::string& text() const noexcept { return text_; }
  [[nodiscard]] std::span<const std::string> parameter_names() const noexcept { return parameter_names_; }

 private:
  std::string text_;
  std::vector<std::string> parameter_names_;
};

}  // namespace throttlegate::policy

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace throttlegate::tools {

using Row = std::vector<std::string>;

template <class Items, class Describe = std::identity>
[[nodiscard]] std::string joined(const Items& items, std::string_view separator, std::string_view if_empty,
                                 Describe describe = {}) {
  std::string text;
  for (const auto& item : items) {
    if (!text.empty()) text += separator;
    text += std::invoke(describe, item);
  }
  return text.empty() ? std::string(if_empty) : text;
}

/// Rows of equal length, at least one, in columns that are safe for a terminal.
[[nodiscard]] std::string aligned(std::vector<Row> rows);

}  // namespace throttlegate::tools

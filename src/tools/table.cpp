#include "table.hpp"

#include <algorithm>

#include "throttlegate/base/text.hpp"

namespace throttlegate::tools {
namespace {

std::size_t count_characters(std::string_view utf8) {
  return static_cast<std::size_t>(std::count_if(utf8.begin(), utf8.end(), [](char c) { return (c & 0xC0) != 0x80; }));
}

}  // namespace

std::string aligned(std::vector<Row> rows) {
  // One very long cell must not push every other row off the screen.
  constexpr std::size_t widest_column = 72;
  std::vector<std::size_t> widths(rows.front().size());
  for (Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = base::printable(row[i]);
      if (const auto width = count_characters(row[i]); width <= widest_column) widths[i] = std::max(widths[i], width);
    }
  }
  std::string table;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      table += row[i];
      table.append(2 + widths[i] - std::min(widths[i], count_characters(row[i])), ' ');
    }
    table += row.back();
    table += '\n';
  }
  return table;
}

}  // namespace throttlegate::tools

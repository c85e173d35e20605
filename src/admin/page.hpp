#pragma once

#include <string_view>

namespace throttlegate::admin {

/// One of the files of src/admin/page, which are compiled in.
struct PageFile {
  std::string_view path;
  std::string_view type;
  std::string_view text;
};

/// Null if there is none.
[[nodiscard]] const PageFile* find_page_file(std::string_view path) noexcept;

}  // namespace throttlegate::admin

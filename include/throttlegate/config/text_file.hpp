#pragma once

#include <filesystem>
#include <string>

#include "throttlegate/base/result.hpp"

namespace throttlegate::config {

/// A file of bounded size as UTF-8 with LF line ends and no byte order mark. An error does not repeat the path.
[[nodiscard]] base::Result<std::string> read_text_file(const std::filesystem::path& file);

/// Likewise for all of standard input.
[[nodiscard]] base::Result<std::string> read_standard_input();

}  // namespace throttlegate::config

#pragma once

#include <filesystem>
#include <string_view>

namespace throttlegate::fuzz {

/// Writes `bytes` to this process's one scratch file, in a folder of its own that is removed at exit.
[[nodiscard]] std::filesystem::path write_scratch_file(std::string_view bytes);

}  // namespace throttlegate::fuzz

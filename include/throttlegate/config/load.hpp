#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "throttlegate/config/config.hpp"

namespace throttlegate::config {

/// Flags of the command line, which win over the file.
struct Overrides {
  std::optional<std::string> listen;
  std::optional<std::string> upstream;
  std::optional<std::string> admin_listen;
};

/// Each message is one line: "FILE:LINE:COLUMN: what is wrong; what to write instead".
struct Loaded {
  std::shared_ptr<const Config> config;  ///< Null if there are errors.
  std::vector<std::string> errors;
  std::vector<std::string> warnings;         ///< With "warning: " after the position.
  std::vector<std::filesystem::path> files;  ///< Every file that was read or tried, the config first.
};

/// Reads and checks a config file, and reports all its errors in one go. Opens no socket.
[[nodiscard]] Loaded load(const std::filesystem::path& file, const Overrides& overrides = {});

}  // namespace throttlegate::config

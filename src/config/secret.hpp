#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reader/value.hpp"

namespace throttlegate::config {

struct Secret {
  std::string text;  ///< Without the white space around it.
  Value source;      ///< For messages.
};

/// The value of `key`, or the content of the file that `key`_file names; nothing if that is absent, empty or wrong.
[[nodiscard]] std::optional<Secret> read_secret(const Mapping& section, std::string_view key);

}  // namespace throttlegate::config

#pragma once

#include <string>
#include <string_view>

#include "throttlegate/base/result.hpp"

namespace throttlegate::config {

struct Expanded {
  std::string text;
  bool from_environment = false;  ///< Then it may be a secret, which no message may show.
};

/// Fills in ${VAR} and ${VAR:-fallback}; $${ stands for ${. What a variable holds is not expanded again.
[[nodiscard]] base::Result<Expanded> expand_variables(std::string_view text);

}  // namespace throttlegate::config

#include "enforcement.hpp"

#include <cstdlib>

namespace throttlegate::config {

Enforcement read_enforcement(const Value& value) {
  Enforcement enforcement{.by_default = value.boolean().value_or(true)};
  const char* variable = std::getenv("LIMITER_ENFORCE");
  const std::string word = base::lowered(base::trim(variable == nullptr ? "" : variable));
  if (word == "0" || word == "false" || word == "off") {
    enforcement.shadows_all = true;
  } else if (word == "1" || word == "true" || word == "on") {
    enforcement.by_default = true;
  } else if (!word.empty()) {
    value.report().error({}, concat("LIMITER_ENFORCE in the environment cannot be ", quote(variable),
                                    "; set it to 0 to shadow every bucket or 1 to enforce, or unset it"));
  }
  return enforcement;
}

}  // namespace throttlegate::config

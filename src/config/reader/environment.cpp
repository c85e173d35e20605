#include "environment.hpp"

#include <cstdlib>

#include "wording.hpp"

namespace throttlegate::config {

base::Result<Expanded> expand_variables(std::string_view text) {
  constexpr std::size_t max_mib = 8;
  Expanded out;
  for (std::size_t start = text.find("${"); start != npos; start = text.find("${")) {
    const bool is_escaped = start > 0 && text[start - 1] == '$';
    out.text += text.substr(0, start);
    text.remove_prefix(start + 2);
    if (is_escaped) {
      out.text += '{';
      continue;
    }
    // A fallback may hold braces of its own: ${KEY:-{ip}}.
    std::size_t end = 0;
    for (std::size_t depth = 1; end < text.size(); ++end) {
      if (text[end] == '{') ++depth;
      if (text[end] == '}' && --depth == 0) break;
    }
    const std::string_view inside = text.substr(0, end);
    const std::size_t separator = inside.find(":-");
    const std::string name(inside.substr(0, separator));
    if (end == text.size() || !is_word(name, "_") || inside.find("${") != npos) {
      return base::Error{"this ${ is not a variable; write ${NAME} or ${NAME:-fallback}, or $${ for a literal ${"};
    }
    text.remove_prefix(end + 1);
    const char* value = std::getenv(name.c_str());
    if (separator != npos && (value == nullptr || *value == '\0')) {
      out.text += inside.substr(separator + 2);
    } else if (value == nullptr) {
      return base::Error{
          concat("the environment variable ", name, " is not set; set it, or write ${", name, ":-fallback}")};
    } else {
      out.text += value;
      out.from_environment = true;
    }
    if (out.text.size() > max_mib << 20) {
      return base::Error{concat("this value expands past the limit of ", max_mib, " MiB; use shorter variables")};
    }
  }
  out.text += text;
  return out;
}

}  // namespace throttlegate::config

#pragma once

#include <string>
#include <string_view>

namespace throttlegate::http {

/// Appends the string, or the text of the number, that a JSON object has under `name`. False, with `out` unspecified,
/// if the document is malformed, has no such value, or has the name twice in any letter case.
[[nodiscard]] bool append_json_field(std::string& out, std::string_view json, std::string_view name,
                                     std::string& scratch);

}  // namespace throttlegate::http

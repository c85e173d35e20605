#pragma once

#include <string>
#include <string_view>

namespace throttlegate::http {

/// Appends the text field `name` of a multipart/form-data body. False, with `out` unchanged, if the field is absent,
/// repeated, an array or a file, or if the body is anything but plainly well-formed: parsers differ on the rest.
[[nodiscard]] bool append_multipart_field(std::string& out, std::string_view content_type, std::string_view body,
                                          std::string_view name, std::string& scratch);

}  // namespace throttlegate::http

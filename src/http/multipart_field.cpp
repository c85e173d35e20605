#include "multipart_field.hpp"

#include <optional>

#include "throttlegate/base/text.hpp"
#include "throttlegate/http/urlencoded.hpp"

namespace throttlegate::http {
namespace {

constexpr std::size_t max_boundary_bytes = 70;  // RFC 2046, 5.1.1.

struct MimeParameter {
  std::string_view name;
  std::string_view value;
};

/// Removes `name=value` or `name="value"`, and the `;` after it. Nothing where parsers would cut it differently.
std::optional<MimeParameter> take_mime_parameter(std::string_view& rest) noexcept {
  const std::string_view name = base::take_until(rest, '=');
  if (name.empty() || name.find_first_of("\"'; \t") != npos) return std::nullopt;

  std::string_view value;
  if (rest.starts_with('"')) {
    const std::size_t close = rest.find('"', 1);
    if (close == npos) return std::nullopt;
    value = rest.substr(1, close - 1);
    rest.remove_prefix(close + 1);
    if (!base::trim(base::take_until(rest, ';')).empty()) return std::nullopt;
  } else {
    value = base::trim(base::take_until(rest, ';'));
    if (value.find_first_of("\"', \t") != npos) return std::nullopt;
  }
  rest = base::trim(rest);
  if (value.find('\\') != npos) return std::nullopt;
  return MimeParameter{name, value};
}

/// Empty if there is no single one.
std::string_view boundary_of(std::string_view content_type) noexcept {
  base::take_until(content_type, ';');
  std::string_view boundary;
  for (std::string_view rest = base::trim(content_type); !rest.empty();) {
    const std::optional<MimeParameter> parameter = take_mime_parameter(rest);
    if (!parameter) return {};
    // PHP takes the first "boundary" that it finds anywhere, so nothing else may stand here but a charset.
    if (base::iequals(parameter->name, "charset") && base::iequals(parameter->value, "utf-8")) continue;
    if (!base::iequals(parameter->name, "boundary") || !boundary.empty() || parameter->value.empty()) return {};
    boundary = parameter->value;
  }
  return boundary.size() <= max_boundary_bytes ? boundary : std::string_view();
}

struct FormPart {
  std::string_view name;
  std::string_view content;
  bool is_text = true;
};

bool read_disposition(std::string_view value, FormPart& part) noexcept {
  if (!base::iequals(base::trim(base::take_until(value, ';')), "form-data")) return false;
  for (std::string_view rest = base::trim(value); !rest.empty();) {
    const std::optional<MimeParameter> parameter = take_mime_parameter(rest);
    if (!parameter) return false;
    if (base::istarts_with(parameter->name, "filename")) {
      part.is_text = false;
    } else if (base::iequals(parameter->name, "name") && part.name.empty()) {
      part.name = parameter->value;
    } else {
      return false;
    }
  }
  return true;
}

std::optional<FormPart> read_form_part(std::string_view text) noexcept {
  FormPart part;
  unsigned dispositions = 0;
  while (!text.starts_with("\r\n")) {
    const std::size_t end = text.find_first_of(std::string_view("\r\n\0", 3));
    if (end == npos || text.substr(end, 2) != "\r\n") return std::nullopt;
    std::string_view value = text.substr(0, end);
    text.remove_prefix(end + 2);
    if (value.find(':') == npos) return std::nullopt;

    const std::string_view field = base::take_until(value, ':');
    if (field.find_first_of(" \t\v\f") != npos) return std::nullopt;
    if (base::iequals(field, "content-disposition")) {
      ++dispositions;
      if (!read_disposition(value, part)) return std::nullopt;
    } else if (base::iequals(field, "content-transfer-encoding")) {
      // Go decodes this one, and PHP does not.
      if (base::iequals(base::trim(value), "quoted-printable")) part.is_text = false;
    }
  }
  if (dispositions != 1) return std::nullopt;
  part.content = text.substr(2);
  return part;
}

/// PHP folds a part's name as it does a query field's, but does not decode it.
bool part_is_named(const FormPart& part, std::string_view name, std::string& encoded) {
  encoded.clear();
  for (const char c : part.name) {
    if (c == '%' || c == '+') {
      encoded += c == '%' ? "%25" : "%2B";
    } else {
      encoded += c;
    }
  }
  return php_reads_name_as(encoded, name);
}

/// The offset of the next `--boundary` that starts a line, however the line before it ends.
std::size_t find_delimiter(std::string_view text, std::string_view boundary) noexcept {
  std::size_t at = text.find("\n--");
  while (at != npos && !text.substr(at + 3).starts_with(boundary)) at = text.find("\n--", at + 1);
  return at == npos ? npos : at + 1;
}

}  // namespace

bool append_multipart_field(std::string& out, std::string_view content_type, std::string_view body,
                            std::string_view name, std::string& scratch) {
  const std::string_view boundary = boundary_of(content_type);
  if (boundary.empty()) return false;
  std::size_t at = body.starts_with("--") && body.substr(2).starts_with(boundary) ? 0 : find_delimiter(body, boundary);
  if (at == npos) return false;

  std::optional<std::string_view> found;
  for (;;) {
    body.remove_prefix(at + 2 + boundary.size());
    at = find_delimiter(body, boundary);
    if (body.starts_with("--")) break;
    if (at == npos || at < 4 || !body.starts_with("\r\n") || body[at - 2] != '\r') return false;

    const std::optional<FormPart> part = read_form_part(body.substr(2, at - 4));
    if (!part) return false;
    if (!part_is_named(*part, name, scratch)) continue;
    if (found || !part->is_text || part->name.find(']') != npos) return false;
    found = part->content;
  }
  // PHP reads on past the closing delimiter.
  if (!found || at != npos) return false;
  out += *found;
  return true;
}

}  // namespace throttlegate::http

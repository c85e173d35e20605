#include "throttlegate/http/form_input.hpp"

#include <algorithm>

#include "json_field.hpp"
#include "multipart_field.hpp"
#include "throttlegate/base/text.hpp"
#include "throttlegate/http/urlencoded.hpp"

namespace throttlegate::http {
namespace {

/// Trims as Laravel's TrimStrings does, and lowers. False unless printable ASCII is left.
bool normalize_input(std::string& value) {
  constexpr std::string_view blanks(" \t\n\v\f\r\0", 7);
  value.erase(value.find_last_not_of(blanks) + 1);
  value.erase(0, value.find_first_not_of(blanks));
  for (char& c : value) c = base::to_lower(c);
  return !value.empty() && std::all_of(value.begin(), value.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

bool query_has_field(std::string_view query, std::string_view name) noexcept {
  while (!query.empty()) {
    std::string_view field = base::take_until(query, '&');
    if (php_reads_name_as(base::take_until(field, '='), name)) return true;
  }
  return false;
}

/// Empty if the body is encoded, or has more than one type.
std::string_view readable_type(const Fields& fields) noexcept {
  unsigned types = 0;
  for (const Field& field : fields) {
    if (field.id == FieldId::content_encoding && !base::iequals(field.value, "identity")) return {};
    if (same_name_to_php(field.name, "content-type")) ++types;
  }
  return types == 1 ? fields.value(FieldId::content_type) : std::string_view();
}

}  // namespace

bool InputReader::append_value(std::string& out, const RequestHead& head, std::string_view body,
                               std::string_view name) {
  value_.clear();
  const bool has_body = head.body.has_body() || !body.empty();
  const bool found = has_body ? read_body(head, body, name) : append_query_value(value_, head.query, name);
  if (!found || !normalize_input(value_)) return false;

  // Laravel's input() prefers the body, but its all() and other frameworks may prefer the query.
  if (has_body && query_has_field(head.query, name)) {
    scratch_.clear();
    if (!append_query_value(scratch_, head.query, name) || !normalize_input(scratch_) || scratch_ != value_) {
      return false;
    }
  }
  out += value_;
  return true;
}

bool InputReader::read_body(const RequestHead& head, std::string_view body, std::string_view name) {
  const std::string_view type = readable_type(head.fields);
  // Laravel looks for these anywhere in the field, even in a parameter.
  if (type.find("/json") != npos || type.find("+json") != npos) return append_json_field(value_, body, name, scratch_);

  const std::string_view media_type = type.substr(0, type.find_first_of(";, "));
  if (base::iequals(media_type, "application/x-www-form-urlencoded")) return append_query_value(value_, body, name);
  return base::iequals(media_type, "multipart/form-data") && append_multipart_field(value_, type, body, name, scratch_);
}

}  // namespace throttlegate::http

#include "throttlegate/identity/encoding.hpp"

#include <algorithm>
#include <boost/json/parse.hpp>

namespace throttlegate::identity {
namespace {

constexpr int sextet_of(char c) noexcept {
  if (c >= 'A' && c <= 'Z') return c - 'A';
  if (c >= 'a' && c <= 'z') return c - 'a' + 26;
  if (c >= '0' && c <= '9') return c - '0' + 52;
  if (c == '-' || c == '+') return 62;
  return c == '_' || c == '/' ? 63 : -1;
}

}  // namespace

std::optional<std::string> decode_base64(std::string_view text) {
  for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) text.remove_suffix(1);
  if (text.size() % 4 == 1) return std::nullopt;
  std::string bytes;
  bytes.reserve(text.size() * 3 / 4);
  unsigned pending = 0;
  unsigned bits = 0;
  for (const char c : text) {
    const int sextet = sextet_of(c);
    if (sextet < 0) return std::nullopt;
    pending = pending << 6 | static_cast<unsigned>(sextet);
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes.push_back(static_cast<char>(pending >> bits & 0xff));
  }
  return bytes;
}

boost::json::value parse_json(std::string_view text) {
  boost::system::error_code error;
  return boost::json::parse(text, error);
}

std::string_view text_member(const boost::json::object& object, std::string_view name) noexcept {
  const boost::json::value* member = object.if_contains(name);
  return member != nullptr && member->is_string() ? std::string_view(member->get_string()) : std::string_view{};
}

bool is_or_holds(const boost::json::value& value, std::string_view wanted) noexcept {
  const auto is_wanted = [&](const boost::json::value& item) {
    return item.is_string() && std::string_view(item.get_string()) == wanted;
  };
  const boost::json::array* items = value.if_array();
  return items != nullptr ? std::any_of(items->begin(), items->end(), is_wanted) : is_wanted(value);
}

}  // namespace throttlegate::identity

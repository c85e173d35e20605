#include "target.hpp"

#include <algorithm>
#include <optional>

#include "throttlegate/base/address.hpp"
#include "throttlegate/http/grammar.hpp"

namespace throttlegate::http {
namespace {

// Narrower than RFC 3986: no real name has escapes or commas, and apps build links from this text.
constexpr CharacterClass is_name_char{"-._~"};

struct Authority {
  std::string_view host;
  std::uint16_t port = 0;
};

bool is_host(std::string_view host) noexcept {
  if (host.starts_with('[') && host.ends_with(']')) {
    return host.find(':') != npos && base::Address::parse(host.substr(1, host.size() - 2));
  }
  char previous = '.';
  for (const char c : host) {
    if (!is_name_char(c) || (c == '.' && previous == '.')) return false;
    previous = c;
  }
  return !host.empty();
}

std::optional<Authority> parse_authority(std::string_view text, std::uint16_t default_port) noexcept {
  const std::size_t colon = text.ends_with(']') ? npos : text.rfind(':');
  const std::string_view host = text.substr(0, colon);
  const bool has_port = colon != npos && colon + 1 < text.size();
  const auto port = has_port ? base::parse_number<std::uint16_t>(text.substr(colon + 1)) : default_port;
  if (!port || !is_host(host)) return std::nullopt;
  return Authority{host, *port};
}

}  // namespace

bool split_target(RequestHead& head) noexcept {
  std::string_view rest = head.target;
  if (rest == "*") {
    head.path = rest;
    return head.method == "OPTIONS";
  }
  if (!rest.starts_with('/')) {
    if (!base::istarts_with(rest, "http://") && !base::istarts_with(rest, "https://")) return false;
    rest.remove_prefix(rest.find('/') + 2);
    head.authority = rest.substr(0, rest.find_first_of("/?"));
    if (head.authority.empty()) return false;
    rest.remove_prefix(head.authority.size());
  }
  head.path = base::take_until(rest, '?');
  head.query = rest;
  if (head.path.empty()) head.path = "/";
  // Servers disagree on whether a path ends at "#".
  return head.target.find('#') == npos;
}

bool names_one_host(const RequestHead& head) noexcept {
  const auto count =
      std::count_if(head.fields.begin(), head.fields.end(), [](const Field& f) { return f.id == FieldId::host; });
  if (count > 1 || (count == 0 && head.http_1_1)) return false;
  if (head.authority.empty()) return count == 0 || parse_authority(head.host, 0);

  const std::uint16_t default_port = base::istarts_with(head.target, "https:") ? 443 : 80;
  const auto in_target = parse_authority(head.authority, default_port);
  if (!in_target || count == 0) return in_target.has_value();
  // Go believes the target and PHP the field, so a difference could reach one host's handler at another's price.
  const auto in_field = parse_authority(head.host, default_port);
  return in_field && in_field->port == in_target->port && base::iequals(in_field->host, in_target->host);
}

}  // namespace throttlegate::http

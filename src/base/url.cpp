#include "throttlegate/base/url.hpp"

#include <algorithm>

#include "throttlegate/base/text.hpp"

namespace throttlegate::base {

Result<Url> Url::parse(std::string_view text) {
  constexpr std::string_view unix_scheme = "unix:";
  if (text.starts_with(unix_scheme) && text.size() > unix_scheme.size()) {
    return Url{.endpoint = {.unix_path = std::string(text.substr(unix_scheme.size()))}};
  }
  const Error wrong{"this is not an HTTP URL; write one such as http://127.0.0.1:9090"};
  Url url{.tls = istarts_with(text, "https://")};
  if (!url.tls && !istarts_with(text, "http://")) return wrong;
  if (std::any_of(text.begin(), text.end(), [](char c) { return c <= ' ' || c > '~'; })) return wrong;
  text.remove_prefix(text.find("//") + 2);
  text = take_until(text, '#');

  std::string_view host = text.substr(0, text.find_first_of("/?"));
  const std::string_view rest = text.substr(host.size());
  url.target = rest.starts_with('/') ? std::string(rest) : "/" + std::string(rest);
  url.endpoint.port = url.tls ? 443 : 80;
  if (const std::size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    url.endpoint.port = parse_number<std::uint16_t>(host.substr(colon + 1)).value_or(0);
    host = host.substr(0, colon);
  }
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  if (has_brackets) host = host.substr(1, host.size() - 2);
  const bool is_valid =
      has_brackets ? Address::parse(host).has_value() : host.find_first_of("@:[]") == std::string_view::npos;
  if (!is_valid || host.empty() || url.endpoint.port == 0) return wrong;
  url.endpoint.host = lowered(host);
  return url;
}

std::string Url::authority() const {
  if (endpoint.is_unix()) return "localhost";
  std::string text = endpoint.text();
  if (endpoint.port == (tls ? 443 : 80)) text.erase(text.rfind(':'));
  return text;
}

}  // namespace throttlegate::base

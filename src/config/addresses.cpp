#include "reader/unbuilt.hpp"
#include "sections.hpp"

namespace throttlegate::config {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view listen_example = "127.0.0.1:8080";
constexpr std::string_view upstream_example = "http://127.0.0.1:8000";

/// "host", "host:port" or "[v6]:port", where the host may be empty.
base::Result<base::Endpoint> parse_authority(std::string_view text, std::optional<std::uint16_t> default_port) {
  const bool has_brackets = text.starts_with('[') && text.find(']') != npos;
  const std::size_t host_end = has_brackets ? text.find(']') + 1 : std::min(text.find(':'), text.size());
  const std::string_view host = has_brackets ? text.substr(1, host_end - 2) : text.substr(0, host_end);
  const std::string_view rest = text.substr(host_end);
  if (rest.rfind(':') != 0 && !rest.empty()) {
    return base::Error{concat(quote(text), " is not HOST:PORT; write an IPv6 address in brackets: \"[::1]:8080\"")};
  }
  const bool is_name = !has_brackets && is_word(host, "-_.") && host.find_first_not_of("0123456789.") != npos;
  if (rest.empty() && !default_port) {
    return base::Error{
        concat(quote(text), " is not HOST:PORT; write ", listen_example, ", or :8080 for all addresses")};
  }
  if (!is_name && (has_brackets || !host.empty()) && !base::Address::parse(host)) {
    return base::Error{concat(quote(host), " is not an address or a host name; write one such as 127.0.0.1")};
  }
  const auto port = rest.empty() ? default_port : base::parse_number<std::uint16_t>(rest.substr(1));
  if (!port) return base::Error{concat(quote(rest.substr(1)), " is not a port; write a number up to 65535")};
  return base::Endpoint{.host = base::lowered(host), .port = *port};
}

/// The error for a scheme that `key` is planned to take.
std::optional<std::string> find_unbuilt_scheme(std::string_view key, std::string_view text) {
  return find_unbuilt(concat(key, ": ", base::lowered(base::take_until(text, ':'))));
}

base::Result<base::Endpoint> parse_listen(std::string_view key, std::string_view text) {
  if (auto message = find_unbuilt_scheme(key, text)) return base::Error{*message};
  if (text.find('/') != npos) {
    return base::Error{concat("a listen address has no scheme or path; write HOST:PORT, such as ", listen_example)};
  }
  auto endpoint = parse_authority(text, std::nullopt);
  if (!endpoint) return endpoint;
  if (endpoint->host.empty()) endpoint->host = "::";
  if (endpoint->host == "localhost") endpoint->host = "127.0.0.1";
  if (base::Address::parse(endpoint->host)) return endpoint;
  return base::Error{
      concat(quote(endpoint->host), " is not an address to listen on; write an IP address or localhost")};
}

base::Result<base::Endpoint> parse_upstream(std::string_view key, std::string_view text) {
  constexpr std::string_view scheme = "http://";
  if (auto message = find_unbuilt_scheme(key, text)) return base::Error{*message};
  if (text.find('@') != npos) return base::Error{"the upstream URL has a user or password; write http://HOST:PORT"};
  if (!base::istarts_with(text, scheme)) {
    return base::Error{concat(quote(text), " is not an http:// URL; write one such as ", upstream_example)};
  }
  text.remove_prefix(scheme.size());
  const std::string_view authority = text.substr(0, text.find_first_of("/?#"));
  if (text.size() > authority.size() && text.substr(authority.size()) != "/") {
    return base::Error{concat("the upstream URL has a path or query, but targets are forwarded untouched; write ",
                              quote(concat(scheme, authority)))};
  }
  auto endpoint = parse_authority(authority, 80);
  if (endpoint && (endpoint->host.empty() || endpoint->port == 0)) {
    return base::Error{concat("the upstream URL has no host, or port 0; write one such as ", upstream_example)};
  }
  return endpoint;
}

struct AddressKey {
  std::string_view path;
  std::string_view flag;
  std::string_view example;
  base::Result<base::Endpoint> (*parse)(std::string_view key, std::string_view text);
};

constexpr AddressKey listen_key{"listen", "--listen", listen_example, parse_listen};
constexpr AddressKey upstream_key{"upstream", "--upstream", upstream_example, parse_upstream};
constexpr AddressKey admin_key{"admin.listen", "--admin-listen", "127.0.0.1:9090", parse_listen};

std::optional<base::Endpoint> read_flag(const AddressKey& key, std::string_view text, Report& report) {
  auto endpoint = key.parse(key.path, base::trim(text));
  if (endpoint) return *std::move(endpoint);
  report.flag_error(key.flag, endpoint.error().message);
  return std::nullopt;
}

std::optional<base::Endpoint> read_address(const AddressKey& key, const Value& value) {
  const std::vector<Value> items = value.filled_list(key.example);
  if (items.empty() || (items.size() > 1 && value.is_unbuilt("a list"))) return std::nullopt;
  const Value& item = items.size() == 1 ? items.front() : value;
  if (item.is(Node::Kind::mapping) && item.is_unbuilt("a mapping")) return std::nullopt;
  return item.parse([&](std::string_view text) { return key.parse(key.path, text); },
                    concat("an address such as ", key.example));
}

}  // namespace

void read_addresses(const Mapping& root, const Overrides& overrides, Config& config) {
  Report& report = root["listen"].report();
  const auto read_required = [&](const AddressKey& key, const std::optional<std::string>& flag) {
    return flag ? read_flag(key, *flag, report) : read_address(key, root.required(key.path, key.example));
  };
  const auto listen = read_required(listen_key, overrides.listen);
  if (listen) config.listeners.push_back({*listen});
  if (const auto upstream = read_required(upstream_key, overrides.upstream)) {
    config.upstreams.push_back({.servers = {Server{*upstream}}});
  }

  const Value admin_listen = root["admin"].mapping({"listen"})["listen"];
  config.admin.listen = overrides.admin_listen ? read_flag(admin_key, *overrides.admin_listen, report)
                                               : read_address(admin_key, admin_listen);
  if (listen && listen->port != 0 && listen == config.admin.listen) {
    constexpr std::string_view clash = "the admin listener has the gateway's own address; give it another port";
    if (overrides.admin_listen) return report.flag_error(admin_key.flag, clash);
    admin_listen.error(clash);
  }
}

}  // namespace throttlegate::config

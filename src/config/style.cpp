#include "style.hpp"

#include <algorithm>

namespace throttlegate::config {
namespace {

/// The origin as a browser sends it.
base::Result<std::string> parse_origin(std::string_view text) {
  if (text == "*") return std::string(text);
  if (text.find('*') != npos) {
    return base::Error{concat(quote(text), " has a wildcard; list each origin, or write \"*\" alone for all")};
  }
  const base::Error wrong{concat(quote(text), " is not an origin; write SCHEME://HOST[:PORT] with no path, ",
                                 "such as https://app.example")};
  if (text.ends_with('/')) text.remove_suffix(1);
  const std::size_t separator = text.find("://");
  if (separator == npos) return wrong;
  const std::string scheme = base::lowered(text.substr(0, separator));
  std::string_view host = text.substr(separator + 3);
  std::string port;
  if (const std::size_t colon = host.rfind(':'); colon != npos && !host.ends_with(']')) {
    const auto number = base::parse_number<std::uint16_t>(host.substr(colon + 1));
    if (!number || *number == 0) return wrong;
    const bool is_default = (scheme == "http" && *number == 80) || (scheme == "https" && *number == 443);
    if (!is_default) port = concat(":", *number);
    host = host.substr(0, colon);
  }
  const bool is_ipv6 = host.starts_with('[') && host.ends_with(']') && is_word(host.substr(1, host.size() - 2), ":.");
  if (!is_word(scheme, "+-.") || !(is_ipv6 || is_word(host, "-_."))) return wrong;
  return concat(scheme, "://", base::lowered(host), port);
}

policy::Cors read_cors(const Value& value) {
  const Mapping keys = value.mapping({"origins", "credentials"});
  policy::Cors cors;
  cors.credentials = keys["credentials"].boolean().value_or(cors.credentials);
  for (const Value& item : keys.required("origins", "[https://app.example]").filled_list("[https://app.example]")) {
    auto origin = item.parse(parse_origin, "an origin such as https://app.example");
    if (!origin) continue;
    if (*origin == "*" && cors.credentials) {
      item.error("browsers refuse \"*\" together with credentials; list each origin, or remove credentials");
    }
    cors.origins.push_back(*std::move(origin));
  }
  return cors;
}

std::shared_ptr<const policy::Response> find_response(const Value& value, const NamedResponses& responses) {
  const auto name = value.text();
  if (!name) return nullptr;
  if (const auto found = responses.find(*name); found != responses.end()) return found->second;
  if (value.report().full()) return nullptr;
  std::vector<std::string_view> names;
  names.reserve(responses.size());
  for (const auto& response : responses) names.emplace_back(response.first);
  value.reject({describe_unknown_name("response", *name, names)}, "the name of a response");
  return nullptr;
}

}  // namespace

policy::Style read_style(const Mapping& group, const NamedResponses& responses) {
  using enum policy::RateHeaders;
  const auto headers = group["rate_headers"].choice<policy::RateHeaders>(
      {{"laravel", laravel}, {"ietf", ietf}, {"both", both}, {"none", none}});
  return {find_response(group["deny_response"], responses), headers.value_or(laravel), read_cors(group["cors"])};
}

}  // namespace throttlegate::config

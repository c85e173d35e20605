#include "throttlegate/policy/route.hpp"

#include <algorithm>

#include "route_index.hpp"
#include "throttlegate/base/text.hpp"

namespace throttlegate::policy {
namespace {

bool is_host_name(std::string_view name) noexcept {
  const auto is_allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || base::is_digit(c) || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && !name.starts_with('.') && !name.ends_with('.') && name.find("..") == std::string_view::npos &&
         std::all_of(name.begin(), name.end(), is_allowed);
}

bool is_bracketed_address(std::string_view name) noexcept {
  const auto is_allowed = [](char c) { return base::hex_value(c) >= 0 || c == ':' || c == '.'; };
  return name.size() > 2 && name.front() == '[' && name.back() == ']' &&
         std::all_of(name.begin() + 1, name.end() - 1, is_allowed);
}

}  // namespace

base::Result<std::string> parse_host_pattern(std::string_view text) {
  std::string host = base::lowered(without_port_and_final_dot(text));
  const std::string_view name = std::string_view(host).substr(host.starts_with("*.") ? 2 : 0);
  if (is_host_name(name) || is_bracketed_address(host)) return host;

  const std::string quoted = "\"" + base::printable(text) + "\"";
  if (host == "*") return base::Error{quoted + " is not a host; leave `hosts` out to match any host"};
  if (name.find_first_of("*{") != std::string_view::npos) {
    return base::Error{quoted + " has a wildcard that is not a leading \"*.\"; write it as \"*.example.com\""};
  }
  if (name.find('/') != std::string_view::npos) {
    return base::Error{quoted + " has a scheme or a path; write the host alone, such as example.com"};
  }
  return base::Error{quoted +
                     " is not a host; write example.com, \"*.example.com\" or \"[::1]\", and an international name in "
                     "its xn-- form"};
}

bool Route::accepts(std::string_view method) const noexcept {
  return methods.empty() || std::any_of(methods.begin(), methods.end(), [method](std::string_view own) {
           return base::iequals(own, method) || (own == "GET" && base::iequals(method, "HEAD"));
         });
}

std::string Route::text() const {
  std::string text;
  for (const std::string& method : methods) text.append(method).push_back('|');
  if (!text.empty()) text.back() = ' ';
  return text.append(path.text());
}

}  // namespace throttlegate::policy

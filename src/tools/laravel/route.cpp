#include "route.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "throttlegate/base/text.hpp"
#include "throttlegate/policy/route.hpp"

namespace throttlegate::tools::laravel {
namespace {

constexpr std::size_t max_pattern_bytes = 2048;
constexpr std::string_view fallback_parameter = "{fallbackPlaceholder}";

std::vector<std::string> translate_methods(std::vector<std::string> methods) {
  constexpr auto all = std::to_array<std::string_view>({"GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"});
  const auto has = [&](std::string_view name) {
    return std::find(methods.begin(), methods.end(), name) != methods.end();
  };
  if (has("ANY") || std::all_of(all.begin(), all.end(), has)) return {};
  if (has("GET")) std::erase(methods, "HEAD");
  return methods;
}

/// The length of the `{name}`, `{name?}` or `{name:field}` that the text begins with, or 0.
std::size_t parameter_length(std::string_view text) {
  if (!text.starts_with('{')) return 0;
  const std::size_t end =
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_:?", 1);
  return end != npos && end > 1 && text[end] == '}' ? end + 1 : 0;
}

/// Laravel compares with the decoded path, so whatever a pattern would read as syntax is escaped.
std::string escape_literals(std::string_view uri) {
  // A config takes odd spaces, quotes and dashes, which begin with these bytes, for slips of the keyboard.
  const bool escapes_unicode = uri.find_first_of("\xC2\xE2\xEF") != npos || uri.find("\xE3\x80") != npos;
  std::string pattern;
  while (!uri.empty()) {
    const std::size_t length = parameter_length(uri);
    const auto byte = static_cast<unsigned char>(uri.front());
    if (length > 0) {
      pattern += uri.substr(0, length);
    } else if (byte <= ' ' || std::string_view("%*?#{}").find(uri.front()) != npos ||
               (byte > 0x7F && escapes_unicode)) {
      pattern += fmt::format("%{:02X}", byte);
    } else {
      pattern += uri.front();
    }
    uri.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return pattern;
}

base::Result<policy::PathPattern> translate_path(std::string_view uri) {
  std::string text = escape_literals(uri);
  if (text.ends_with(fallback_parameter)) text.insert(text.size() - 1, "...");
  if (text.size() >= max_pattern_bytes) return base::Error{"the path is too long"};
  auto pattern = policy::PathPattern::parse(text);
  // In Laravel, an optional parameter with more of the path behind it is required.
  for (std::size_t mark = text.find("?}"); !pattern && mark != npos; mark = text.find("?}")) {
    pattern = policy::PathPattern::parse(text.erase(mark, 1));
  }
  return pattern;
}

/// A wildcard can only lead a host, so it takes the place of every label up to the last parameter.
base::Result<std::string> translate_domain(const std::string& domain, const std::string& label, Warnings& warnings) {
  if (domain.empty()) return domain;
  const std::size_t close = domain.rfind('}');
  if (close == npos) return policy::parse_host_pattern(domain);
  const std::size_t dot = domain.find('.', close);
  if (dot == npos || dot != parameter_length(domain)) {
    warnings.add(fmt::format("the domain {} is widened to {}; list the real hosts under `hosts`", domain,
                             dot == npos ? "any host" : "*" + domain.substr(dot)),
                 label);
  }
  if (dot == npos) return std::string();
  return policy::parse_host_pattern("*" + domain.substr(dot));
}

/// The list does not show where('any', '.*'), but such parameters have their usual names.
void warn_of_catch_all(const Route& route, Warnings& warnings) {
  for (const std::string_view name : {"any", "all", "path", "rest", "catchall", "wildcard"}) {
    const std::string& text = route.path.text();
    if (!text.ends_with(fmt::format("/{{{}}}", name)) && !text.ends_with(fmt::format("/{{{}?}}", name))) continue;
    warnings.add(fmt::format("{{{0}}} takes one segment; if a where() lets it hold slashes, write {{{0}...}}", name),
                 route.label());
  }
}

}  // namespace

std::string Route::method_text() const { return methods.empty() ? "ANY" : fmt::to_string(fmt::join(methods, "|")); }

std::string Route::label() const { return fmt::format("{} {}{}", method_text(), host, path.text()); }

std::optional<Route> translate_route(const ListedRoute& listed, ThrottleReader& throttles, Warnings& warnings) {
  Route route;
  route.methods = translate_methods(listed.methods);
  const std::string label =
      fmt::format("{} {}{}{}", route.method_text(), listed.domain, listed.uri.starts_with('/') ? "" : "/", listed.uri);
  auto path = translate_path(listed.uri);
  auto host = translate_domain(listed.domain, label, warnings);
  if (!path || !host) {
    warnings.add("left out, since " + (path ? host.error() : path.error()).message, label);
    return std::nullopt;
  }
  route.path = *std::move(path);
  route.host = *std::move(host);
  route.throttles = throttles.read(listed, label);
  if (!route.throttles.empty()) warn_of_catch_all(route, warnings);
  return route;
}

}  // namespace throttlegate::tools::laravel

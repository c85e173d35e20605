#include <fmt/format.h>

#include <algorithm>

#include "explain_text.hpp"

namespace throttlegate::tools {
namespace {

constexpr std::size_t max_rivals_shown = 10;

std::string name_route(const policy::Route& route) {
  return fmt::format("{}{}, in group {}", route.text(), route.is_prefix ? " and all under it" : "", route.group->name);
}

/// Empty for the first reading, which is that of Laravel with nothing before it.
std::string name_reading(const http::PathStyle& style) {
  using Style = http::PathStyle;
  std::string text = style.app == Style::App::go ? "as Go reads the path, which splits it before it decodes" : "";
  if (style.cleanup == Style::Cleanup::none) return text;
  if (!text.empty()) text += ", ";
  text += "behind a web server that ";
  if (style.decoding != Style::Decoding::nothing) text += "decodes the path and ";
  if (style.cleanup == Style::Cleanup::merge) return text + "merges //";
  if (style.cleanup == Style::Cleanup::resolve) return text + "resolves . and ..";
  return text + "cleans up //, . and ..";
}

std::string name_method_source(const policy::Match& match) {
  const std::string_view method = match.method.empty() ? "another method" : match.method;
  switch (match.method_source) {
    case policy::MethodSource::override_header: return fmt::format("as {}, which X-HTTP-Method-Override names", method);
    case policy::MethodSource::query_field: return fmt::format("as {}, which _method in the query names", method);
    case policy::MethodSource::unseen_body:
      return fmt::format("as {}, which a _method in the body could name, since no listed route takes this POST",
                         method);
    case policy::MethodSource::request_line: break;
  }
  return {};
}

void add_match(Lines& lines, const policy::Match& match, bool is_first) {
  lines.push_back((is_first ? "" : "also ") + name_route(*match.route));
  lines.emplace_back(is_first ? "  the first route in the file that takes this host, path and method"
                              : "  the app may read the request another way, so it pays this route too");
  for (const std::string& why : {name_reading(match.reading), name_method_source(match)}) {
    if (!why.empty()) lines.push_back("  " + why);
  }
  const auto names = match.route->path.parameter_names();
  for (std::size_t i = 0; i < match.parameters.size(); ++i) {
    const std::string_view value = match.parameters[i];
    lines.push_back(fmt::format("  {{{}}} is {}", names[i], value.empty() ? "absent" : fmt::format("\"{}\"", value)));
  }
}

/// Whether the request would reach the route if that were the only one, and took any method.
bool reaches_alone(policy::Route route, const policy::Plan& plan) {
  route.methods.clear();
  policy::Matches matches;
  const policy::Router router({std::move(route)}, false);
  router.match(*plan.request(), matches, plan.client().peer_is_trusted);
  return !matches.all().empty();
}

/// Why a route that fits the path was not taken; empty if it does not fit.
std::string why_passed_over(const policy::Route& route, const policy::Plan& plan) {
  policy::Route on_any_host = route;
  on_any_host.group = std::make_shared<const policy::Group>();
  if (!reaches_alone(std::move(on_any_host), plan)) return {};
  if (!reaches_alone(route, plan)) return fmt::format("it is only for {}", fmt::join(route.group->hosts, ", "));
  if (!route.accepts(plan.request()->method)) return fmt::format("it does not take {}", plan.request()->method);
  return "it comes later in the file";
}

}  // namespace

Lines explain_routes(const policy::Rules& rules, const policy::Plan& plan) {
  Lines lines;
  const auto matches = plan.matches();
  for (const policy::Match& match : matches) add_match(lines, match, lines.empty());
  if (matches.empty()) lines = {"none", "  the request pays only the top-level middleware, and is forwarded"};

  std::size_t rivals = 0;
  for (const policy::Route& route : rules.router.routes()) {
    const auto is_this = [&route](const policy::Match& match) { return match.route == &route; };
    if (std::any_of(matches.begin(), matches.end(), is_this)) continue;
    const std::string why = why_passed_over(route, plan);
    if (!why.empty() && ++rivals <= max_rivals_shown)
      lines.push_back(fmt::format("not {}: {}", name_route(route), why));
  }
  if (rivals > max_rivals_shown)
    lines.push_back(fmt::format("nor {} more that fit the path", rivals - max_rivals_shown));
  return lines;
}

}  // namespace throttlegate::tools

#include <fmt/core.h>

#include <algorithm>

#include "config_writer.hpp"
#include "throttlegate/tools/laravel_import.hpp"

namespace throttlegate::tools::laravel {
namespace {

bool is_sorted_by_uri(const std::vector<ListedRoute>& routes) {
  const auto by_uri = [](const ListedRoute& a, const ListedRoute& b) { return a.uri < b.uri; };
  return routes.size() > 1 && std::is_sorted(routes.begin(), routes.end(), by_uri);
}

std::string write_report(std::size_t listed, std::size_t throttled, const std::vector<Blank>& blanks,
                         const std::vector<std::string>& warnings) {
  std::string report;
  for (const std::string& warning : warnings) report += fmt::format("warning: {}\n", warning);
  report += fmt::format("Routes: {} listed, {} with throttles.\n", listed, throttled);
  if (!blanks.empty()) report += "The list does not tell these limits. Fill them in under `buckets`:\n";
  for (const Blank& blank : blanks) report += fmt::format("  {:<24}  {}\n", blank.name, blank.origin);
  return report + "Set `listen` and `upstream`, then run `throttlegate check --config FILE`.\n";
}

}  // namespace

base::Result<Imported> import_routes(std::string_view route_list) {
  const auto list = read_route_list(route_list);
  if (!list) return list.error();

  Warnings warnings;
  const bool is_alphabetical = is_sorted_by_uri(*list);
  if (is_alphabetical) {
    warnings.add(
        "the list is alphabetical, so literal routes are put before patterns; Laravel takes the first that is "
        "defined, so list the routes with --sort=definition (late Laravel 11 and newer) or --sort=precedence (8)");
  }
  ThrottleReader throttles(*list, warnings);
  std::vector<Route> routes;
  std::size_t throttled = 0;
  for (const ListedRoute& listed : *list) {
    auto route = translate_route(listed, throttles, warnings);
    if (!route) continue;
    if (!route->throttles.empty()) ++throttled;
    routes.push_back(*std::move(route));
  }
  if (throttled == 0)
    warnings.add("no route has a throttle; global middleware is not listed, so add any under `middleware`");

  sort_for_matching(routes, is_alphabetical);
  const std::vector<Group> groups = make_groups(keep_needed(routes, warnings));
  const std::vector<std::string> lines = warnings.lines();
  return Imported{write_config(groups, throttles.blanks(), lines),
                  write_report(list->size(), throttled, throttles.blanks(), lines)};
}

}  // namespace throttlegate::tools::laravel

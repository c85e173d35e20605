#include "layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>

#include "overlap.hpp"
#include "throttlegate/base/text.hpp"

namespace throttlegate::tools::laravel {
namespace {

enum class Breadth : std::uint8_t { literal, mixed, parameter, rest };

/// Orders routes from the narrowest, and those of one shape by their text.
auto breadth_of(const Route& route) {
  std::vector<std::pair<Breadth, std::string>> segments;
  for (const policy::SegmentPattern& segment : route.path.forms().front()) {
    if (segment.is_literal()) {
      segments.emplace_back(Breadth::literal, segment.literals.front());
    } else {
      segments.emplace_back(segment.is_bare_parameter() ? Breadth::parameter : Breadth::mixed, "");
    }
  }
  if (route.path.takes_rest()) segments.emplace_back(Breadth::rest, "");
  return std::tuple(std::move(segments), route.path.forms().size(), route.host.empty(), route.host.starts_with('*'),
                    route.methods.empty());
}

/// Whether requests of the route at `index`, which has no throttle, would pay another's if it were left out.
bool shields_requests(const std::vector<Route>& routes, std::size_t index) {
  const Route& route = routes[index];
  // A POST that no route takes pays the routes of other methods, in case its body holds a _method.
  const bool takes_post = takes_method(route, "POST");
  for (std::size_t i = takes_post ? 0 : index + 1; i < routes.size(); ++i) {
    const Route& other = routes[i];
    if (other.throttles.empty() || !share_a_url(route, other)) continue;
    if ((i > index && share_a_request(route, other)) || (takes_post && !takes_method(other, "POST"))) return true;
  }
  return false;
}

void warn_if_hidden(const std::vector<Route>& routes, std::size_t index, Warnings& warnings) {
  const Route& route = routes[index];
  for (std::size_t i = 0; i < index; ++i) {
    if (routes[i].throttles == route.throttles || !covers(routes[i], route)) continue;
    warnings.add(fmt::format("{} comes first and has other throttles; if a where() keeps it from these paths, put "
                             "them above it",
                             routes[i].label()),
                 route.label());
    return;
  }
}

std::string first_segment(const Route& route) {
  std::string_view path = std::string_view(route.path.text()).substr(1);
  const std::string_view segment = base::take_until(path, '/');
  return std::string(segment.find('{') == npos ? segment : "");
}

/// The earliest group that the route may join without passing one that it must follow; null if there is none.
Group* find_group(std::vector<Group>& groups, const Route& route, const std::string& area) {
  const auto must_precede = [&route](const Route& other) { return share_a_request(other, route); };
  Group* found = nullptr;
  for (std::size_t i = groups.size(); i > 0; --i) {
    Group& group = groups[i - 1];
    const Route& member = group.routes.front();
    if (group.area == area && member.host == route.host && member.throttles.empty() == route.throttles.empty()) {
      found = &group;
    }
    if (std::any_of(group.routes.begin(), group.routes.end(), must_precede)) break;
  }
  return found;
}

}  // namespace

void sort_for_matching(std::vector<Route>& routes, bool is_alphabetical) {
  if (is_alphabetical) {
    std::stable_sort(routes.begin(), routes.end(),
                     [](const Route& a, const Route& b) { return breadth_of(a) < breadth_of(b); });
  }
  std::stable_partition(routes.begin(), routes.end(), [](const Route& route) { return !route.path.takes_rest(); });
}

std::vector<Route> keep_needed(const std::vector<Route>& routes, Warnings& warnings) {
  std::vector<Route> kept;
  for (std::size_t i = 0; i < routes.size(); ++i) {
    warn_if_hidden(routes, i, warnings);
    if (!routes[i].throttles.empty() || shields_requests(routes, i)) kept.push_back(routes[i]);
  }
  return kept;
}

std::vector<Group> make_groups(std::vector<Route> routes) {
  std::map<std::string, std::size_t> throttled_in_area;
  for (const Route& route : routes) {
    if (!route.throttles.empty()) ++throttled_in_area[first_segment(route)];
  }
  std::vector<Group> groups;
  for (Route& route : routes) {
    std::string area = first_segment(route);
    if (route.throttles.empty() || throttled_in_area[area] < 2) area.clear();
    Group* group = find_group(groups, route, area);
    if (group == nullptr) group = &groups.emplace_back(Group{std::move(area), {}});
    group->routes.push_back(std::move(route));
  }
  return groups;
}

}  // namespace throttlegate::tools::laravel

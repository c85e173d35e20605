#include <algorithm>

#include "middleware.hpp"
#include "reader/typing_mistakes.hpp"
#include "route_text.hpp"
#include "sections.hpp"

namespace throttlegate::config {
namespace {

using policy::PathPattern;

constexpr std::size_t max_routes = 100'000;
constexpr std::size_t max_path_bytes = 2048;
constexpr std::string_view expected_route = "a route such as POST /login";

base::Result<PathPattern> parse_path(std::string_view text) {
  if (text.size() > max_path_bytes) {
    return base::Error{concat("the path is over the limit of ", max_path_bytes, " bytes; write a shorter one")};
  }
  if (text.find("://") != std::string_view::npos) {
    return base::Error{"this is a URL, not a path; write the path alone, and the host under the group's hosts"};
  }
  // Quotes do not make a pasted non-breaking space part of a real path.
  if (auto message = find_wrong_character(text, true)) return base::Error{*message};
  return PathPattern::parse(text);
}

std::string join_path(const PathPattern& prefix, std::string_view path) {
  if (path.starts_with('/')) path.remove_prefix(1);
  return concat(prefix.text(), prefix.text() == "/" ? "" : "/", path);
}

Methods read_methods(const Value& value) {
  Methods all;
  bool takes_any = false;
  for (const Value& item : value.filled_list("[GET, POST]")) {
    const Methods methods = item.parse(parse_methods, "a method such as GET").value_or(Methods{});
    takes_any = takes_any || methods.empty();
    for (const std::string& method : methods) {
      if (std::find(all.begin(), all.end(), method) == all.end()) all.push_back(method);
    }
  }
  return takes_any ? Methods{} : all;
}

/// What a group hands down to its routes.
struct Inherited {
  std::shared_ptr<const policy::Group> group;
  std::optional<PathPattern> prefix;  ///< Nothing if it is wrong.
  Methods methods;
  WrittenChain middleware;
};

class RouteReader {
 public:
  RouteReader(const Mapping& root, const NamedBuckets& buckets)
      : middleware_(buckets), top_level_(middleware_.extend({}, root["middleware"])) {}

  void read_group(const Value& value, std::size_t number) {
    if (value.is(Node::Kind::empty)) return value.error("this group is empty; give it a prefix, or remove its dash");
    const Mapping keys = value.mapping({"name", "prefix", "routes", "hosts", "methods", "middleware"});
    auto group = std::make_shared<policy::Group>();
    group->name = keys["name"].text().value_or(concat("group-", number));
    for (const Value& item : keys["hosts"].filled_list("[api.example.com]")) {
      if (auto host = item.parse(policy::parse_host_pattern, "a host such as api.example.com")) {
        group->hosts.push_back(*std::move(host));
      }
    }
    Inherited inherited{std::move(group), keys["prefix"].parse(parse_path, "a path such as /api"),
                        read_methods(keys["methods"]), middleware_.extend(top_level_, keys["middleware"])};
    if (!keys["prefix"] && !keys.is_garbled("prefix")) inherited.prefix = *PathPattern::parse("/");

    const Value routes = keys["routes"];
    if (routes.is(Node::Kind::empty)) {
      routes.error("\"routes\" has no value; list some, write [] to match nothing, or remove it to match the prefix");
    }
    for (const Value& route : routes.list()) read_route(route, inherited);
    if (!routes && inherited.prefix && !keys.is_garbled("routes")) {
      add({.group = inherited.group, .methods = inherited.methods, .path = *inherited.prefix, .is_prefix = true},
          inherited.middleware, keys["prefix"] ? keys["prefix"] : value);
    }
  }

  void finish(policy::Rules& rules, Report& report) {
    // With no route at all, nothing could ever give a top-level throttle its parameter.
    if (routes_.empty() && !report.failed()) {
      middleware_.check_parameters(top_level_, *PathPattern::parse("/"), "a request that matches no route");
    }
    if (report.failed()) return;
    rules.unmatched = top_level_.chain;
    rules.router = policy::Router(std::move(routes_), rules.router.method_override());
    for (const auto& warning : policy::find_route_warnings(rules.router)) {
      report.warn(positions_.at(warning.route), warning.message);
    }
  }

 private:
  void read_route(const Value& value, const Inherited& inherited) {
    if (!value.is(Node::Kind::mapping)) return read_match(value, inherited, inherited.middleware);
    const Mapping keys = value.mapping({"match", "middleware"});
    read_match(keys.required("match", "POST /login"), inherited,
               middleware_.extend(inherited.middleware, keys["middleware"]));
  }

  void read_match(const Value& match, const Inherited& inherited, const WrittenChain& middleware) {
    const auto text = match.parse(parse_route_text, expected_route);
    if (!text) return;
    auto methods = intersect(text->methods, inherited.methods);
    if (!methods) {
      return match.error(concat(match.shown(), " has none of its group's methods, so it can never match; ",
                                "add its method to the group's, or move it to another group"));
    }
    auto path = parse_path(inherited.prefix ? join_path(*inherited.prefix, text->path) : text->path);
    if (!path) return match.reject(path.error(), expected_route);
    if (!inherited.prefix) return;
    add({.group = inherited.group, .methods = *std::move(methods), .path = *std::move(path)}, middleware, match);
  }

  void add(policy::Route route, const WrittenChain& middleware, const Value& origin) {
    if (routes_.size() == max_routes) {
      return origin.error(concat("this is past the limit of ", max_routes, " routes; match prefixes instead"));
    }
    middleware_.check_parameters(middleware, route.path, concat("the route on line ", origin.node().position.line));
    route.chain = middleware.chain;
    routes_.push_back(std::move(route));
    positions_.push_back(origin.node().position);
  }

  MiddlewareReader middleware_;
  WrittenChain top_level_;
  std::vector<policy::Route> routes_;
  std::vector<Position> positions_;  ///< One for each route.
};

}  // namespace

void read_routes(const Mapping& root, const NamedBuckets& buckets, Config& config) {
  RouteReader reader(root, buckets);
  const Value groups = root["groups"];
  std::size_t number = 0;
  for (const Value& group : groups.list()) reader.read_group(group, ++number);
  reader.finish(config.rules, groups.report());
}

}  // namespace throttlegate::config

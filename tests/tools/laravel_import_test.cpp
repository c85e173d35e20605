#include "throttlegate/tools/laravel_import.hpp"

#include <algorithm>
#include <random>

#include "config/fixture.hpp"
#include "throttlegate/base/text.hpp"

namespace throttlegate::tools::laravel {
namespace {

using config::Words;

/// A route or a request, small enough that a few lines can say what Laravel does with it.
struct Sketch {
  std::string host;
  std::string method;
  Words segments;
  std::string throttle = {};

  [[nodiscard]] bool is_fallback() const { return segments.back() == "{fallbackPlaceholder}"; }

  [[nodiscard]] std::string path() const {
    std::string text;
    for (const std::string& segment : segments) text += "/" + segment;
    return text;
  }

  [[nodiscard]] bool takes(const Sketch& request) const {
    if ((!host.empty() && host != request.host) || (method != "ANY" && method != request.method)) return false;
    for (std::size_t i = 0; i < segments.size(); ++i) {
      if (segments[i] == "{fallbackPlaceholder}") return true;
      if (i == request.segments.size()) return segments[i].ends_with("?}");
      if (!segments[i].starts_with('{') && segments[i] != request.segments[i]) return false;
    }
    return segments.size() == request.segments.size();
  }
};

class ImportedOrder : public config::Load {
 protected:
  std::string pick(const Words& words) { return words[random_() % words.size()]; }

  Sketch make_route(std::size_t number) {
    Sketch route{pick({"", "", "a.test"}), pick({"GET", "GET", "POST", "ANY"}), {}};
    for (std::size_t depth = random_() % 3; depth > 0; --depth) {
      route.segments.push_back(pick({"a", "b", "{p" + std::to_string(depth) + "}"}));
    }
    route.segments.push_back(pick({"a", "b", "a", "b", "{id}", "{page?}", "{fallbackPlaceholder}"}));
    if (random_() % 2 == 0) route.throttle = "throttle:" + std::to_string(number + 1) + ",1";
    return route;
  }

  Sketch make_request() {
    Sketch request{pick({"a.test", "b.test"}), pick({"GET", "POST", "PUT"}), Words(1 + random_() % 3)};
    for (std::string& segment : request.segments) segment = pick({"a", "b", "c"});
    return request;
  }

  static std::string as_route_list(const std::vector<Sketch>& routes) {
    // No alphabetical list begins with this route, so the order counts as that of definition.
    std::string json = R"([{"method":"GET","uri":"~","middleware":[]})";
    for (const Sketch& route : routes) {
      json += R"(,{"domain":")" + route.host + R"(","method":")" + route.method + R"(","uri":")" +
              route.path().substr(1) + R"(","middleware":")" + route.throttle + "\"}";
    }
    return json + "]";
  }

  static std::string paid_by(const Sketch& request, const policy::Router& router) {
    const std::string path = request.path();
    http::RequestHead head{.method = request.method, .path = path, .host = request.host};
    head.body = {http::Framing::Kind::length, 1};
    policy::Matches matches;
    router.match(head, matches);
    std::string paid;
    for (const policy::Match& match : matches.all()) {
      for (const policy::Throttle& throttle : match.route->chain.throttles) paid += throttle.text;
    }
    return paid;
  }

 private:
  std::mt19937 random_{6};
};

TEST_F(ImportedOrder, ARequestPaysTheRouteThatLaravelWouldPick) {
  for (int round = 0; round < 150; ++round) {
    std::vector<Sketch> routes;
    while (routes.size() < 12) routes.push_back(make_route(routes.size()));
    const auto imported = import_routes(as_route_list(routes));
    ASSERT_TRUE(imported) << imported.error().message;
    const policy::Router& router = valid(imported->config).rules.router;

    std::stable_partition(routes.begin(), routes.end(), [](const Sketch& route) { return !route.is_fallback(); });
    for (int i = 0; i < 100; ++i) {
      const Sketch request = make_request();
      const auto picked =
          std::find_if(routes.begin(), routes.end(), [&](const Sketch& route) { return route.takes(request); });
      // A POST without a route of its own may hide another method in its body.
      if (picked == routes.end() && request.method == "POST") continue;
      ASSERT_EQ(paid_by(request, router), picked == routes.end() ? "" : picked->throttle)
          << request.method << ' ' << request.host << request.path() << '\n'
          << as_route_list(routes) << '\n'
          << imported->config;
    }
  }
}

}  // namespace
}  // namespace throttlegate::tools::laravel

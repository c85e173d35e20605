// The parser, the router, the trusted proxies and the table, each alone.
#include <benchmark/benchmark.h>

#include <string>
#include <vector>

#include "throttlegate/http/head_parser.hpp"
#include "throttlegate/policy/router.hpp"
#include "throttlegate/store/memory.hpp"

namespace throttlegate {
namespace {

constexpr std::string_view request_text =
    "GET /api/things7/42 HTTP/1.1\r\nHost: app.example\r\nX-Forwarded-For: 198.18.0.7\r\n"
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0\r\n"
    "Accept: application/json\r\nAccept-Language: pl,en;q=0.7\r\nAccept-Encoding: gzip, br\r\n"
    "Connection: keep-alive\r\n\r\n";

void parser(benchmark::State& state) {
  http::RequestHead head;
  while (state.KeepRunning()) {
    http::HeadScanner scanner(http::HeadScanner::Kind::request, request_text.size() + 1);
    const std::string_view text = request_text.substr(0, scanner.scan(request_text).end);
    if (http::parse_request(text, head) != http::Fault::none) state.SkipWithError("the head was refused");
  }
}
BENCHMARK(parser);

void router(benchmark::State& state) {
  std::vector<policy::Route> routes;
  const auto group = std::make_shared<policy::Group>();
  for (std::int64_t i = 0; i < state.range(0); ++i) {
    routes.push_back({group, {"GET"}, *policy::PathPattern::parse("/api/things" + std::to_string(i) + "/{id}")});
  }
  const policy::Router table(std::move(routes), true);
  const http::RequestHead head{.method = "GET", .path = "/api/things7/42"};
  policy::Matches matches;
  while (state.KeepRunning()) {
    table.match(head, matches);
    if (matches.all().empty()) state.SkipWithError("no route matched");
  }
}
BENCHMARK(router)->ArgName("routes")->Arg(10)->Arg(5000);

void trusted_proxies(benchmark::State& state) {
  std::vector<base::Cidr> ranges;
  for (std::int64_t i = 0; i < state.range(0); ++i) {
    ranges.push_back(
        *base::Cidr::parse("100." + std::to_string(i / 100) + "." + std::to_string(i % 100 * 2) + ".0/24"));
  }
  const base::CidrSet set(std::move(ranges));
  std::uint8_t turn = 0;
  while (state.KeepRunning()) {
    turn = static_cast<std::uint8_t>(turn * 5 + 1);
    benchmark::DoNotOptimize(
        set.contains(base::Address::from_v4({100, static_cast<std::uint8_t>(turn % 10), turn, 1})));
  }
}
BENCHMARK(trusted_proxies)->ArgName("ranges")->Arg(1)->Arg(1000);

/// With more keys than `max_keys`, each charge evicts a counter.
void table(benchmark::State& state) {
  static store::MemoryTable counts(100'000);
  const limit::Rule rule{"api" + std::to_string(state.range(0)), {{limit::max_limit, 3600}}};
  limit::Step step{.rule = &rule, .key = {"198.18.0.7"}};
  const base::Time now = base::now();
  std::int64_t key = state.thread_index() * state.range(0) / 2;
  while (state.KeepRunning()) {
    step.key.variant = ++key % state.range(0);
    counts.run(store::Action::charge, {&step, 1}, now);
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(table)->ArgName("keys")->Arg(1)->Arg(10'000)->Arg(10'000'000)->ThreadRange(1, 2)->UseRealTime();

}  // namespace
}  // namespace throttlegate

BENCHMARK_MAIN();

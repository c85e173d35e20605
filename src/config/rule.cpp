#include "rule.hpp"

#include <algorithm>

#include "throttlegate/config/units.hpp"

namespace throttlegate::config {
namespace {

using limit::Algorithm;

constexpr std::string_view expected_rate = "a rate such as 60/min";

void check_weighable(const Value& value, const limit::Rate& rate) {
  if (limit::is_weighable(rate)) return;
  value.error(concat(value.shown(), " is too much for sliding_window and token_bucket, which take windows of up to 31 ",
                     "days and 4e12 units times seconds; write less, or use fixed_window"));
}

std::vector<limit::Rate> read_rates(const Value& value, Algorithm algorithm) {
  std::vector<limit::Rate> rates;
  const std::vector<Value> items = value.filled_list("60/min");
  if (items.size() > limit::max_rates) {
    value.error(concat("a bucket takes at most ", limit::max_rates, " rates; remove some"));
    return rates;
  }
  for (const Value& item : items) {
    if (item.says("unlimited")) {
      if (items.size() > 1) item.error("unlimited cannot be one of several rates; write it alone, or remove it");
    } else if (const auto rate = item.parse(parse_rate, expected_rate)) {
      if (std::any_of(rates.begin(), rates.end(), [&](auto other) { return other.window_s == rate->window_s; })) {
        item.error(concat(item.shown(), " has the same window as an earlier rate; keep the lower of the two"));
      }
      if (algorithm != Algorithm::fixed_window) check_weighable(item, *rate);
      rates.push_back(*rate);
    }
  }
  return rates;
}

void read_bursts(const Value& value, std::vector<limit::Rate>& rates) {
  const std::vector<Value> items = value.filled_list("20");
  if (items.empty()) return;
  if (items.size() != rates.size()) {
    return value.error("burst needs one number for each rate in limit; write as many, in the same order");
  }
  for (std::size_t i = 0; i < items.size(); ++i) {
    const bool was_weighable = limit::is_weighable(rates[i]);
    rates[i].burst = items[i].number(1U, limit::max_limit).value_or(0);
    if (was_weighable) check_weighable(items[i], rates[i]);
  }
}

std::optional<limit::Lockout> read_lockout(const Value& value) {
  using std::chrono::seconds;
  const Mapping keys = value.mapping({"after", "for"});
  const auto after = keys.required("after", "10/10min").parse(parse_rate, "a rate such as 10/10min");
  const auto length = keys.required("for", "1h").duration(seconds(1));
  if (!after || !length) return std::nullopt;
  const auto whole = std::chrono::floor<seconds>(*length);
  if (whole != *length) keys["for"].error("a lockout lasts whole seconds; write a time such as 90s");
  return limit::Lockout{*after, static_cast<std::uint32_t>(whole.count())};
}

}  // namespace

void read_rules(const Mapping& keys, std::string_view name, policy::Bucket& bucket) {
  const auto algorithm = keys["algorithm"].choice<Algorithm>({{"fixed_window", Algorithm::fixed_window},
                                                              {"sliding_window", Algorithm::sliding_window},
                                                              {"token_bucket", Algorithm::token_bucket}});
  limit::Rule& rule = bucket.rule;
  rule.bucket = name;
  rule.algorithm = algorithm.value_or(rule.algorithm);
  rule.rates = read_rates(keys.required("limit", "60/min"), rule.algorithm);
  rule.lockout = read_lockout(keys["lockout"]);

  const Value burst = keys["burst"];
  const bool knows_algorithm = algorithm || (!keys["algorithm"] && !keys.is_garbled("algorithm"));
  if (burst && knows_algorithm && rule.algorithm != Algorithm::token_bucket) {
    burst.error("only a token bucket has a burst; add algorithm: token_bucket, or remove it");
  } else if (!rule.rates.empty() && rule.rates.size() == keys["limit"].list().size()) {
    read_bursts(burst, rule.rates);
  }

  for (const NamedValue& profile : keys["profiles"].named_values()) {
    limit::Rule& own = bucket.profiles.emplace(profile.name, rule).first->second;
    own.rates = read_rates(profile.value, rule.algorithm);
  }
}

}  // namespace throttlegate::config

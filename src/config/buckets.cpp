#include <algorithm>

#include "sections.hpp"
#include "throttlegate/config/units.hpp"

namespace throttlegate::config {
namespace {

using policy::KeyTemplate;

constexpr std::size_t max_name_length = 100;
constexpr std::size_t max_key_templates = 16;

void check_name(const NamedValue& entry) {
  if (!is_word(entry.name, "-_.") || entry.name.size() > max_name_length) {
    entry.key.error(concat(quote(entry.name), " is not a bucket name; write up to ", max_name_length,
                           " letters, digits, hyphens, underscores and dots"));
  } else if (entry.name == policy::inline_bucket_name) {
    entry.key.error("the name \"inline\" is reserved for throttles such as throttle:60,1; choose another");
  }
}

std::vector<limit::Rate> read_rates(const Value& value) {
  std::vector<limit::Rate> rates;
  const std::vector<Value> items = value.filled_list("60/min");
  if (items.size() > limit::max_rates) {
    value.error(concat("a bucket takes at most ", limit::max_rates, " rates; remove some"));
    return rates;
  }
  for (const Value& item : items) {
    if (item.says("unlimited")) {
      if (items.size() > 1) item.error("unlimited cannot be one of several rates; write it alone, or remove it");
    } else if (const auto rate = item.parse(parse_rate, "a rate such as 60/min")) {
      if (std::any_of(rates.begin(), rates.end(), [&](auto other) { return other.window_s == rate->window_s; })) {
        item.error(concat(item.shown(), " has the same window as an earlier rate; keep the lower of the two"));
      }
      rates.push_back(*rate);
    }
  }
  return rates;
}

std::vector<KeyTemplate> read_keys(const Value& value) {
  if (!value) return policy::default_keys();
  std::vector<KeyTemplate> keys;
  const std::vector<Value> items = value.filled_list("\"{ip}\"");
  if (items.size() > max_key_templates) {
    value.error(concat("a bucket takes at most ", max_key_templates, " key templates; remove some"));
    return keys;
  }
  for (const Value& item : items) {
    if (item.node().text.find("{input.") != std::string::npos && item.is_unbuilt("{input.X}")) continue;
    auto key = item.parse(KeyTemplate::parse, "a key such as {ip}");
    if (!key) continue;
    if (key->uses(KeyTemplate::Source::user) || key->uses(KeyTemplate::Source::tenant)) {
      item.warn(concat(item.shown(), " is never used, since nothing under identity gives {user} or {tenant}; ",
                       "key by {token} or {ip}"));
    }
    keys.push_back(*std::move(key));
  }
  return keys;
}

}  // namespace

NamedBuckets read_buckets(const Value& value, Config& config) {
  NamedBuckets named;
  for (const NamedValue& entry : value.named_values()) {
    check_name(entry);
    const Mapping keys = entry.value.mapping({"limit", "key"});
    auto bucket = std::make_shared<policy::Bucket>();
    bucket->rule.bucket = entry.name;
    bucket->rule.rates = read_rates(keys.required("limit", "60/min"));
    bucket->keys = read_keys(keys["key"]);
    named.emplace(entry.name, bucket);
    config.rules.buckets.push_back(std::move(bucket));
  }
  return named;
}

}  // namespace throttlegate::config

#include "counters.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "bucket_view.hpp"
#include "json_writer.hpp"
#include "throttlegate/http/urlencoded.hpp"
#include "throttlegate/policy/key_lookup.hpp"

namespace throttlegate::admin {
namespace {

/// What a request names.
struct Subject {
  BucketView bucket;
  std::vector<policy::FoundKey> keys;
};

/// Otherwise `reply` says what is wrong.
std::optional<Subject> find_subject(const policy::Rules& rules, std::string_view query, http::Reply& reply) {
  std::string name;
  std::string written;
  if (!http::append_query_value(name, query, "bucket") || !http::append_query_value(written, query, "key")) {
    reply.set_message(400, "a bucket and a key are needed, once each; write ?bucket=B&key=K");
    return std::nullopt;
  }
  std::string names;
  for (BucketView& bucket : view_buckets(rules)) {
    names.append(names.empty() ? "" : ", ").append(bucket.name);
    if (bucket.name != name) continue;
    auto keys = policy::find_keys(bucket.keys, written, rules.client.ipv6_prefix);
    if (keys) return Subject{std::move(bucket), *std::move(keys)};
    reply.set_message(400, keys.error().message);
    return std::nullopt;
  }
  reply.set_message(404, "there is no such bucket; the gateway has " + (names.empty() ? "none" : names));
  return std::nullopt;
}

/// For each key, one step for each of the bucket's limits.
std::vector<limit::Step> steps_for(const Subject& subject) {
  std::vector<limit::Step> steps;
  for (const policy::FoundKey& key : subject.keys) {
    for (const BucketView::Limits& limits : subject.bucket.limits) steps.push_back({limits.rule, key.key()});
  }
  return steps;
}

/// Whether the store answered for all of them.
net::Task<bool> run_steps(store::Store& store, store::Action action, std::span<limit::Step> steps) {
  while (!steps.empty()) {
    const std::span<limit::Step> batch = steps.first(std::min(steps.size(), limit::max_steps));
    const base::Time now = base::now();
    const store::Status status = co_await store.run(action, batch, now);
    if (status != store::Status::done) co_return false;
    steps = steps.subspan(batch.size());
  }
  co_return true;
}

/// Of the keys that one text can stand for, the one that is locked, else the one that has counted most.
std::size_t busiest_key(const Subject& subject, std::span<const limit::Step> steps) {
  const auto load = [](const limit::Step& step) {
    std::uint32_t count = 0;
    for (const limit::Tally& tally : step.tallies) count = std::max(count, tally.count);
    return std::pair(step.locked_until_s, count);
  };
  const auto busiest =
      std::max_element(steps.begin(), steps.end(), [&](const auto& a, const auto& b) { return load(a) < load(b); });
  return steps.empty() ? 0 : static_cast<std::size_t>(busiest - steps.begin()) / subject.bucket.limits.size();
}

void write_time(JsonWriter& json, std::string_view name, std::int64_t unix_time) {
  if (unix_time == 0) return json.name(name).null();
  json.member(name, unix_time);
}

void write_counts(const Subject& subject, std::span<const limit::Step> steps, http::Reply& reply) {
  const std::size_t key = busiest_key(subject, steps);
  const std::size_t per_key = steps.size() / subject.keys.size();
  std::int64_t locked_until_s = 0;
  JsonWriter json(reply);
  json.open('{').member("bucket", subject.bucket.name).member("key", subject.keys[key].text).name("limits").open('[');
  for (std::size_t i = 0; i < per_key; ++i) {
    const limit::Step& step = steps[key * per_key + i];
    const std::string_view profile = subject.bucket.limits[i].profile;
    locked_until_s = std::max(locked_until_s, step.locked_until_s);
    for (std::size_t r = 0; r < step.rule->rates.size(); ++r) {
      json.open('{').member("limit", step.rule->rates[r].limit).member("window_s", step.rule->rates[r].window_s);
      json.member("count", step.tallies[r].count).member("remaining", step.tallies[r].remaining);
      write_time(json, "reset", step.tallies[r].reset_s);
      if (!profile.empty()) json.member("profile", profile);
      json.close();
    }
  }
  write_time(json.close(), "locked_until", locked_until_s);
  json.close();
}

void confirm_reset(const Gateway& gateway, const Subject& subject, http::Reply& reply) {
  for (const policy::FoundKey& key : subject.keys) {
    gateway.metrics.forget_refusals(subject.bucket.name, key.text);
    gateway.log.write(telemetry::Level::info, "admin.reset", {{"bucket", subject.bucket.name}, {"key", key.text}});
  }
  reply.set_message(200, "Reset");
}

}  // namespace

net::Task<> answer_counters(const Gateway& gateway, store::Access& counts, const http::RequestHead& head,
                            http::Reply& reply) {
  // The steps point into this config, which a reload may replace while the store is asked.
  const std::shared_ptr<const config::Config> config = gateway.config;
  const std::optional<Subject> subject = find_subject(config->rules, head.query, reply);
  if (!subject) co_return;

  const bool resets = head.method == "DELETE";
  const store::Action action = resets ? store::Action::reset : store::Action::read;
  std::vector<limit::Step> steps;
  if (counts.store) steps = steps_for(*subject);
  if (resets && counts.fallback) co_await run_steps(*counts.fallback, action, steps);
  bool answered = true;
  if (counts.store) answered = co_await run_steps(*counts.store, action, steps);

  if (!answered) {
    reply.set_message(503, resets && counts.fallback
                               ? "the store does not answer, so only this gateway's local count was reset; try again"
                               : "the store does not answer; try again");
  } else if (resets) {
    confirm_reset(gateway, *subject, reply);
  } else {
    write_counts(*subject, steps, reply);
  }
}

}  // namespace throttlegate::admin

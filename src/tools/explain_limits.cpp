#include <fmt/format.h>

#include <algorithm>

#include "explain_text.hpp"
#include "throttlegate/config/units.hpp"

namespace throttlegate::tools {
namespace {

void add_bucket_traits(Lines& lines, const policy::Bucket& bucket, const limit::Step& step) {
  if (step.rule->any_window) lines.emplace_back("  every inline throttle with this key draws on the same counter");
  if (step.rule != &bucket.rule) {
    lines.emplace_back(bucket.user_rule ? "  this is the limit for users"
                                        : "  this is the limit of the caller's profile");
  }
  if (step.rule->algorithm == limit::Algorithm::sliding_window) lines.emplace_back("  in a sliding window");
  if (step.rule->algorithm == limit::Algorithm::token_bucket) {
    lines.push_back(fmt::format("  as a token bucket that holds {}", step.rule->rates.front().capacity()));
  }
  if (step.cost != 1) lines.push_back(fmt::format("  the request costs {}", step.cost));
  if (step.shadow) lines.emplace_back("  in shadow: it counts and logs, and never refuses");
  if (bucket.drops) lines.emplace_back("  a refusal is an empty 204");
  if (!bucket.count_statuses.empty()) {
    lines.push_back(fmt::format("  stays charged only if the app answers {}", fmt::join(bucket.count_statuses, ", ")));
  }
  if (const auto& lockout = step.rule->lockout) {
    lines.push_back(fmt::format("  refusals at {} lock the key for {}", config::describe_rate(lockout->after),
                                config::describe_duration(std::chrono::seconds(lockout->for_s))));
  }
}

void add_step(Lines& lines, const policy::Plan& plan, std::size_t index) {
  const limit::Step& step = plan.steps()[index];
  const policy::Bucket& bucket = plan.bucket_of(index);
  std::vector<std::string> rates;
  for (const limit::Rate& rate : step.rule->rates) rates.push_back(config::describe_rate(rate));
  lines.push_back(fmt::format("{}: {}, key {}", step.rule->bucket, fmt::join(rates, " and "), step.key.text));

  std::vector<std::string_view> templates;
  for (const policy::KeyTemplate& key : bucket.keys) templates.emplace_back(key.text());
  if (!templates.empty() && bucket.keys.back().placeholder_count() > 0 && !templates.back().ends_with("{ip}")) {
    templates.emplace_back("{ip}");
  }
  lines.push_back(fmt::format("  the key is {}", fmt::join(templates, ", else ")));
  for (std::size_t i = 0; i < plan.steps().size(); ++i) {
    if (!plan.is_hold(i) || &plan.bucket_of(i) != &bucket) continue;
    lines.push_back(
        fmt::format("  until the app has accepted the token, it also draws on key {}", plan.steps()[i].key.text));
  }
  add_bucket_traits(lines, bucket, step);
}

void add_uncharged(Lines& lines, const policy::Plan& plan, const policy::Chain& chain) {
  for (const policy::Throttle& throttle : chain.throttles) {
    const policy::Bucket& bucket = *throttle.bucket;
    const auto is_own = [&bucket](const limit::Step& step) { return step.rule->bucket == bucket.rule.bucket; };
    if (std::any_of(plan.steps().begin(), plan.steps().end(), is_own)) continue;
    const bool is_exempt = bucket.exempt.contains(plan.client().address);
    std::string line = fmt::format("not {}: {}", throttle.text,
                                   is_exempt ? "the client is in its exempt list" : "it is unlimited for this caller");
    if (std::find(lines.begin(), lines.end(), line) == lines.end()) lines.push_back(std::move(line));
  }
}

}  // namespace

Lines explain_limits(const policy::Rules& rules, const policy::Plan& plan) {
  Lines lines;
  for (std::size_t i = 0; i < plan.steps().size(); ++i) {
    if (!plan.is_hold(i)) add_step(lines, plan, i);
  }
  if (lines.empty()) lines.emplace_back("none");

  const bool is_unmatched = plan.matches().empty();
  bool is_free = is_unmatched && policy::is_preflight(*plan.request());
  if (is_unmatched && !is_free) add_uncharged(lines, plan, rules.unmatched);
  for (const policy::Match& match : plan.matches()) {
    is_free = is_free || match.is_free;
    if (!match.is_free) add_uncharged(lines, plan, match.route->chain);
  }
  if (is_free) lines.emplace_back("  a CORS preflight is free unless its route names OPTIONS");
  return lines;
}

}  // namespace throttlegate::tools

#include "demand.hpp"

namespace throttlegate::tools::replay {

std::span<const limit::Step> Demand::charge(const policy::Plan& plan, std::optional<unsigned> status, base::Time now) {
  steps_.clear();
  for (const limit::Step& step : plan.steps()) {
    steps_.push_back({.rule = &without_limit(*step.rule), .key = step.key, .cost = step.cost});
  }
  table_.run(store::Action::charge, steps_, now);
  for (std::size_t i = 0; status && i < steps_.size(); ++i) {
    if (!plan.bucket_of(i).counts_status(*status)) table_.run(store::Action::give_back, {&steps_[i], 1}, now);
  }
  return steps_;
}

const limit::Rule& Demand::without_limit(const limit::Rule& rule) {
  const auto [entry, is_new] = rules_.try_emplace(&rule, rule);
  limit::Rule& copy = entry->second;
  if (!is_new) return copy;
  copy.lockout.reset();
  for (limit::Rate& rate : copy.rates) {
    // A token bucket keeps its refill, so its count is the burst that it would have needed.
    (rule.algorithm == limit::Algorithm::token_bucket ? rate.burst : rate.limit) = limit::max_limit;
  }
  return copy;
}

}  // namespace throttlegate::tools::replay

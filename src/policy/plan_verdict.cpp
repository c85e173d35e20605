// What a plan reads from its steps after the charge.
#include <algorithm>
#include <tuple>
#include <utility>

#include "throttlegate/policy/plan.hpp"

namespace throttlegate::policy {
namespace {

using limit::Outcome;

bool stops_request(const limit::Step& step) noexcept { return step.outcome == Outcome::refused && !step.shadow; }

/// A token bucket may hold more than its rate, and Remaining must never exceed the limit beside it.
std::uint32_t shown_limit(const limit::Rate& rate) noexcept { return std::max(rate.limit, rate.capacity()); }

/// The rate with the longest wait, or else the lowest Remaining; the later on a tie. All rates of a locked key wait
/// for the lock, so there the first stands for them.
std::size_t tightest_rate(const limit::Step& step) noexcept {
  std::size_t tightest = 0;
  for (std::size_t rate = 1; rate < step.rule->rates.size(); ++rate) {
    const limit::Tally& best = step.tallies[tightest];
    const limit::Tally& tally = step.tallies[rate];
    const bool is_tighter = tally.retry_after_s != best.retry_after_s
                                ? tally.retry_after_s > best.retry_after_s
                                : step.locked_until_s == 0 && tally.remaining <= best.remaining;
    if (is_tighter) tightest = rate;
  }
  return tightest;
}

std::uint32_t longest_wait_s(const limit::Step& step) noexcept {
  return step.tallies[tightest_rate(step)].retry_after_s;
}

bool have_one_name(const Quota& a, const Quota& b) noexcept {
  return a.bucket == b.bucket && (!a.is_one_of_several || a.window_s == b.window_s);
}

}  // namespace

std::span<const Decision> Plan::decide(bool store_answered) {
  decisions_.clear();
  is_degraded_ = !store_answered;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    limit::Step& step = steps_[i];
    if (is_degraded_) {
      step = {.rule = step.rule, .key = step.key};  // Half an answer counts for nothing.
      if (!is_hold(i)) decisions_.push_back(decision_of(i, Decision::Kind::degraded));
    } else if (step.outcome == Outcome::charged) {
      if (!is_hold(i)) decisions_.push_back(decision_of(i, Decision::Kind::allowed));
    } else if (step.outcome == Outcome::refused && !yields_to_partner(i)) {
      decisions_.push_back(decision_of(i, step.shadow ? Decision::Kind::shadow_denied : Decision::Kind::denied));
    }
  }
  return decisions_;
}

Decision Plan::decision_of(std::size_t step, Decision::Kind kind) const noexcept {
  const limit::Step& own = steps_[step];
  const Route* route = charges_[step].route;
  const std::size_t rate = tightest_rate(own);
  return {.bucket = charges_[step].bucket,
          .kind = kind,
          .key = own.key.text,
          .route = route == nullptr ? std::string_view{} : std::string_view{route->path.text()},
          .limit = own.rule->rates[rate].limit,
          .window_s = own.rule->rates[rate].window_s,
          .count = own.tallies[rate].count,
          .locked_until_s = own.locked_until_s,
          .starts_lockout = own.starts_lockout};
}

/// A token's step and its hold are one throttle. If both refuse, the one that starts a lockout speaks for them, or
/// else the one with the longer wait.
bool Plan::yields_to_partner(std::size_t step) const noexcept {
  const Role role = charges_[step].role;
  if (role != Role::hold && role != Role::unproven_token) return false;
  const Role partner_role = role == Role::hold ? Role::unproven_token : Role::hold;
  const auto weight = [&](std::size_t i) {
    return std::tuple(steps_[i].starts_lockout, longest_wait_s(steps_[i]), !is_hold(i));
  };
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    if (charges_[i].bucket == charges_[step].bucket && charges_[i].role == partner_role &&
        steps_[i].outcome == Outcome::refused && weight(i) > weight(step)) {
      return true;
    }
  }
  return false;
}

bool Plan::is_enforced() const noexcept {
  return std::any_of(charges_.begin(), charges_.end(), [](const Charge& charge) { return charge.bucket->enforce; });
}

bool Plan::refused() const noexcept { return std::any_of(steps_.begin(), steps_.end(), stops_request); }

std::optional<Denial> Plan::denial() const noexcept {
  const auto weight = [](const Denial& denial) { return std::pair(!denial.drops, denial.retry_after_s); };
  std::optional<Denial> longest;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    if (!stops_request(steps_[i])) continue;
    const Quota quota = quota_of(i, tightest_rate(steps_[i]));
    const Denial denial{.route = charges_[i].route,
                        .drops = charges_[i].bucket->drops,
                        .limit = quota.limit,
                        .window_s = quota.window_s,
                        .retry_after_s = quota.retry_after_s,
                        .reset_s = quota.reset_s};
    if (!longest || weight(denial) >= weight(*longest)) longest = denial;
  }
  return longest;
}

bool Plan::is_shown(std::size_t step) const noexcept {
  const Outcome outcome = steps_[step].outcome;
  if (outcome == Outcome::not_reached || steps_[step].shadow || charges_[step].bucket->drops) return false;
  return !is_hold(step) || (outcome != Outcome::spared && !charges_[step].is_returned);
}

Quota Plan::quota_of(std::size_t step, std::size_t rate) const noexcept {
  const limit::Step& own = steps_[step];
  const limit::Rate& allowance = own.rule->rates[rate];
  const limit::Tally& tally = own.tallies[rate];
  Quota quota{.bucket = own.rule->bucket,
              .is_one_of_several = own.rule->rates.size() > 1,
              .limit = shown_limit(allowance),
              .window_s = allowance.window_s,
              .remaining = tally.retry_after_s == 0 ? tally.remaining : 0,
              .retry_after_s = tally.retry_after_s,
              .reset_s = std::max(tally.reset_s, own.locked_until_s)};
  if (charges_[step].is_returned) {
    quota.remaining = std::min(quota.remaining + own.cost, allowance.capacity());
    if (quota.remaining == allowance.capacity()) quota.reset_s = 0;
  }
  return quota;
}

std::optional<Quota> Plan::quota() const noexcept {
  std::optional<Quota> lowest;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i].outcome != Outcome::charged || !is_shown(i)) continue;
    for (std::size_t rate = 0; rate < steps_[i].rule->rates.size(); ++rate) {
      const Quota quota = quota_of(i, rate);
      if (!lowest || quota.remaining <= lowest->remaining) lowest = quota;
    }
  }
  return lowest;
}

std::span<const Quota> Plan::quotas() const {
  quotas_.clear();
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    if (!is_shown(i)) continue;
    for (std::size_t rate = 0; rate < steps_[i].rule->rates.size(); ++rate) {
      const Quota quota = quota_of(i, rate);
      const auto twin =
          std::find_if(quotas_.begin(), quotas_.end(), [&](const Quota& each) { return have_one_name(each, quota); });
      if (twin == quotas_.end()) {
        quotas_.push_back(quota);
      } else if (quota.retry_after_s >= twin->retry_after_s && quota.remaining <= twin->remaining) {
        *twin = quota;
      }
    }
  }
  return quotas_;
}

}  // namespace throttlegate::policy

#include "throttlegate/policy/plan.hpp"

#include <algorithm>

#include "proof_evidence.hpp"

namespace throttlegate::policy {
namespace {

using limit::Outcome;

/// Each inline throttle is a bucket of its own, yet they all draw on the same counters.
bool share_counters(const limit::Rule& a, const limit::Rule& b) noexcept {
  return &a == &b || (a.any_window && b.any_window);
}

bool is_stricter(const limit::Rate& a, const limit::Rate& b) noexcept {
  return a.limit != b.limit ? a.limit < b.limit : a.window_s > b.window_s;
}

}  // namespace

void Plan::reset() noexcept {
  first_route_ = nullptr;
  client_ = {};
  charges_.clear();
  steps_.clear();
  share_headers_ = too_ambiguous_ = has_token_ = false;
}

void Plan::route(const Rules& rules, const http::RequestHead& request, const base::Peer& peer) {
  reset();
  rules_ = &rules;
  request_ = &request;
  client_ = find_client(rules.client, peer, request.fields);
  rules.router.match(request, matches_);

  share_headers_ = rules.unmatched.share_headers;
  for (const Match& match : matches_.all()) {
    if (first_route_ == nullptr) first_route_ = match.route;
    if (match.route->chain.share_headers) share_headers_ = true;
  }
}

void Plan::make_steps(const TokenProofs& proofs, base::Time /*now*/) {
  charges_.clear();
  steps_.clear();
  keys_.start(*rules_, *request_, client_.address);
  if (first_route_ == nullptr && !is_preflight(*request_)) add_chain(rules_->unmatched, nullptr, proofs);
  for (const Match& match : matches_.all()) {
    if (!match.is_free) add_chain(match.route->chain, &match, proofs);
    if (charges_.size() > limit::max_steps) {
      too_ambiguous_ = true;
      charges_.clear();
      return;
    }
  }

  // Only now have the keys' texts stopped moving.
  for (const Charge& charge : charges_) {
    limit::Step& step = steps_.emplace_back();
    step.rule = &charge.bucket->rule;
    step.key = keys_.key(charge.key);
    step.joins_previous = charge.joins_previous;
  }
}

void Plan::add_chain(const Chain& chain, const Match* match, const TokenProofs& proofs) {
  for (const Throttle& throttle : chain.throttles) {
    const Bucket& bucket = *throttle.bucket;
    if (bucket.rule.rates.empty()) continue;

    Charge charge{.bucket = &bucket,
                  .key = keys_.fill(bucket.keys, match),
                  .route = match == nullptr ? nullptr : match->route,
                  .last_payer = match};
    if (charge.key.has_token) {
      has_token_ = true;
      charge.role = proofs.contains(bucket.rule.bucket, keys_.token()) ? Role::proven_token : Role::unproven_token;
    }
    if (charge.role == Role::unproven_token) {
      Charge hold = charge;
      hold.key = keys_.fill_without_token(bucket.keys, match);
      hold.role = Role::hold;
      add_with_hold(charge, hold);
    } else {
      add_charge(charge);
    }
  }
}

/// The charge that another reading has already made to the same counter. Each stands in for only one throttle of a
/// chain, so that two inline throttles of one chain still charge twice.
Plan::Position Plan::find_shared(const Charge& charge) noexcept {
  return std::find_if(charges_.begin(), charges_.end(), [&](const Charge& earlier) {
    return earlier.last_payer != charge.last_payer && share_counters(earlier.bucket->rule, charge.bucket->rule) &&
           keys_.key(earlier.key) == keys_.key(charge.key);
  });
}

void Plan::add_charge(const Charge& charge) {
  const auto shared = find_shared(charge);
  if (shared == charges_.end()) {
    charges_.push_back(charge);
    return;
  }
  shared->last_payer = charge.last_payer;
  if (shared->role == Role::hold) shared->role = charge.role;  // This reading owes the unit for good.
  if (is_stricter(charge.bucket->rule.rates.front(), shared->bucket->rule.rates.front())) {
    shared->bucket = charge.bucket;
    shared->route = charge.route;
  }
}

/// The two are joined, so that the store charges neither if one of them refuses.
void Plan::add_with_hold(Charge own, Charge hold) {
  const auto shared_own = find_shared(own);
  const auto shared_hold = find_shared(hold);
  own.joins_previous = true;
  if (shared_own == charges_.end() && shared_hold == charges_.end()) {
    charges_.push_back(hold);
    charges_.push_back(own);
  } else if (shared_own == charges_.end()) {
    charges_.insert(shared_hold + 1, own);
  } else if (shared_hold == charges_.end()) {
    hold.joins_previous = true;
    charges_.insert(shared_own + 1, hold);
  }
}

bool Plan::refused() const noexcept {
  return std::any_of(steps_.begin(), steps_.end(),
                     [](const limit::Step& step) { return step.outcome == Outcome::refused; });
}

std::optional<Denial> Plan::denial() const noexcept {
  std::optional<Denial> longest;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const limit::Step& step = steps_[i];
    if (step.outcome != Outcome::refused) continue;
    const Route* route = charges_[i].route;
    for (std::size_t rate = 0; rate < step.rule->rates.size(); ++rate) {
      const limit::Tally& tally = step.tallies[rate];
      if (longest && tally.retry_after_s < longest->retry_after_s) continue;
      longest = Denial{.bucket = step.rule->bucket,
                       .key = step.key.text,
                       .route = route == nullptr ? std::string_view{} : std::string_view{route->path.text()},
                       .limit = step.rule->rates[rate].limit,
                       .window_s = step.rule->rates[rate].window_s,
                       .count = tally.count,
                       .retry_after_s = tally.retry_after_s,
                       .reset_s = tally.reset_s};
    }
  }
  return longest;
}

std::optional<Quota> Plan::quota() const noexcept {
  std::optional<Quota> lowest;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    if (steps_[i].outcome != Outcome::charged || charges_[i].role == Role::returned_hold) continue;
    const std::vector<limit::Rate>& rates = steps_[i].rule->rates;
    for (std::size_t rate = 0; rate < rates.size(); ++rate) {
      const std::uint32_t limit = rates[rate].limit;
      const std::uint32_t remaining = limit - std::min(limit, steps_[i].tallies[rate].count);
      if (!lowest || remaining <= lowest->remaining) lowest = Quota{limit, remaining};
    }
  }
  return lowest;
}

/// Otherwise the app may have taken a reading that never looks at the token.
bool Plan::every_reading_pays(const Bucket& bucket) const noexcept {
  const auto pays = [&](const Chain& chain) {
    return std::any_of(chain.throttles.begin(), chain.throttles.end(),
                       [&](const Throttle& throttle) { return throttle.bucket.get() == &bucket; });
  };
  if (matches_.has_stray_reading() && !pays(rules_->unmatched)) return false;
  const std::span<const Match> matches = matches_.all();
  return std::all_of(matches.begin(), matches.end(), [&](const Match& match) { return pays(match.route->chain); });
}

std::span<limit::Step> Plan::settle(const http::ResponseHead& answer, TokenProofs& proofs) {
  if (!has_token_) return {};
  returns_.clear();
  const std::vector<unsigned>& invalid = rules_->token.invalid_statuses;
  const bool rejected = std::find(invalid.begin(), invalid.end(), answer.status) != invalid.end();
  // A proven token has nothing to gain, so its requests are not looked at again.
  const bool awaits_proof = std::any_of(charges_.begin(), charges_.end(),
                                        [](const Charge& charge) { return charge.role == Role::unproven_token; });
  if (!rejected && !(awaits_proof && accepts_token(*request_, answer, rules_->router.method_override()))) return {};

  for (std::size_t i = 0; i < steps_.size(); ++i) {
    Charge& charge = charges_[i];
    if (steps_[i].outcome != Outcome::charged) continue;
    if (rejected) {
      if (charge.key.has_token) proofs.remove(charge.bucket->rule.bucket, keys_.token());
      continue;
    }
    if (charge.role != Role::unproven_token && charge.role != Role::hold) continue;
    if (!every_reading_pays(*charge.bucket)) continue;
    if (charge.role == Role::hold) {
      charge.role = Role::returned_hold;
      returns_.push_back(steps_[i]);
      returns_.back().joins_previous = false;
    } else {
      proofs.add(charge.bucket->rule.bucket, keys_.token());
    }
  }
  return returns_;
}

}  // namespace throttlegate::policy

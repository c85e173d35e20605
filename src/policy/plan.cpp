#include "throttlegate/policy/plan.hpp"

#include <algorithm>

namespace throttlegate::policy {
namespace {

/// Each inline throttle is a bucket of its own, yet they all draw on the same counters.
bool share_counters(const limit::Rule& a, const limit::Rule& b) noexcept {
  return &a == &b || (a.any_window && b.any_window);
}

bool is_stricter(const limit::Rate& a, const limit::Rate& b) noexcept {
  return a.limit != b.limit ? a.limit < b.limit : a.window_s > b.window_s;
}

bool reads_input(const Chain& chain) noexcept {
  for (const Throttle& throttle : chain.throttles) {
    for (const KeyTemplate& key : throttle.bucket->keys) {
      if (key.uses(KeyTemplate::Source::input)) return true;
    }
  }
  return false;
}

}  // namespace

void Plan::reset() noexcept {
  request_ = nullptr;
  first_route_ = nullptr;
  client_ = {};
  charges_.clear();
  steps_.clear();
  share_headers_ = too_ambiguous_ = has_token_ = has_count_statuses_ = is_degraded_ = false;
}

void Plan::route(const Rules& rules, const http::RequestHead& request, const base::Peer& peer) {
  reset();
  rules_ = &rules;
  request_ = &request;
  client_ = find_client(rules.client, peer, request.fields);
  rules.router.match(request, matches_, client_.peer_is_trusted);

  share_headers_ = rules.unmatched.share_headers;
  for (const Match& match : matches_.all()) {
    if (first_route_ == nullptr) first_route_ = match.route;
    if (match.route->chain.share_headers) share_headers_ = true;
  }
}

bool Plan::needs_body() const noexcept {
  if (!request_->body.has_body()) return false;
  if (first_route_ == nullptr) return reads_input(rules_->unmatched);
  const std::span<const Match> all = matches_.all();
  return std::any_of(all.begin(), all.end(), [](const Match& match) { return reads_input(match.route->chain); });
}

void Plan::make_steps(const TokenProofs& proofs, CallerFinder& callers, std::optional<std::string_view> body,
                      base::Time now, PathForm path_form) {
  charges_.clear();
  steps_.clear();
  keys_.start({rules_, request_, &client_, &callers, body, now, path_form});
  bool all_or_none = false;
  if (first_route_ == nullptr && !is_preflight(*request_)) add_chain(rules_->unmatched, nullptr, proofs);
  for (const Match& match : matches_.all()) {
    if (match.is_free) continue;
    add_chain(match.route->chain, &match, proofs);
    all_or_none = all_or_none || match.route->group->charges_together;
    if (charges_.size() > limit::max_steps) {
      too_ambiguous_ = true;
      charges_.clear();
      return;
    }
  }

  // Only now have the keys' texts stopped moving.
  for (const Charge& charge : charges_) {
    limit::Step& step = steps_.emplace_back();
    step.rule = charge.rule;
    step.key = keys_.key(charge.key);
    step.cost = charge.cost;
    step.joins_previous = steps_.size() > 1 && (charge.joins_previous || all_or_none);
    step.shadow = !charge.bucket->enforce;
    has_count_statuses_ = has_count_statuses_ || !charge.bucket->count_statuses.empty();
  }
}

const limit::Rule& Plan::rule_for_caller(const Bucket& bucket) {
  if (bucket.user_rule && !keys_.caller().user.empty()) return *bucket.user_rule;
  if (bucket.profiles.empty()) return bucket.rule;
  const auto profile = bucket.profiles.find(keys_.caller().profile);
  return profile != bucket.profiles.end() ? profile->second : bucket.rule;
}

void Plan::add_chain(const Chain& chain, const Match* match, const TokenProofs& proofs) {
  for (const Throttle& throttle : chain.throttles) {
    const Bucket& bucket = *throttle.bucket;
    if (bucket.exempt.contains(client_.address)) continue;
    const limit::Rule& rule = rule_for_caller(bucket);
    if (rule.rates.empty()) continue;

    Charge charge{.bucket = &bucket,
                  .rule = &rule,
                  .key = keys_.fill(bucket.keys, match),
                  .route = match == nullptr ? nullptr : match->route,
                  .last_payer = match,
                  .cost = match == nullptr ? 1 : match->route->cost};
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
    return earlier.last_payer != charge.last_payer && share_counters(*earlier.rule, *charge.rule) &&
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
  shared->cost = std::max(shared->cost, charge.cost);
  if (shared->role == Role::hold) shared->role = charge.role;  // This reading owes the unit for good.
  if (is_stricter(charge.rule->rates.front(), shared->rule->rates.front())) {
    shared->bucket = charge.bucket;
    shared->rule = charge.rule;
    shared->route = charge.route;
  }
}

/// The two are joined, so that the store charges neither if one of them refuses.
void Plan::add_with_hold(Charge own, Charge hold) {
  const auto shared_own = find_shared(own);
  const auto shared_hold = find_shared(hold);
  for (const auto shared : {shared_own, shared_hold}) {
    if (shared != charges_.end()) shared->cost = std::max(shared->cost, own.cost);
  }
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

}  // namespace throttlegate::policy

// What a plan learns from the app's answer.
#include <algorithm>

#include "proof_evidence.hpp"
#include "throttlegate/policy/plan.hpp"

namespace throttlegate::policy {
namespace {

bool lists_status(const std::vector<unsigned>& statuses, unsigned status) noexcept {
  return std::find(statuses.begin(), statuses.end(), status) != statuses.end();
}

}  // namespace

bool Bucket::counts_status(unsigned status) const noexcept {
  return count_statuses.empty() || lists_status(count_statuses, status);
}

/// Otherwise the app may have taken a reading that never looks at the token.
bool Plan::every_reading_pays(const Bucket& bucket) const noexcept {
  const auto pays = [&](const Chain& chain) {
    return std::any_of(chain.throttles.begin(), chain.throttles.end(),
                       [&](const Throttle& throttle) { return throttle.bucket.get() == &bucket; });
  };
  if (matches_.has_stray_reading() && !pays(rules_->unmatched)) return false;
  const std::span<const Match> all = matches_.all();
  return std::all_of(all.begin(), all.end(), [&](const Match& match) { return pays(match.route->chain); });
}

std::span<limit::Step> Plan::settle(const http::ResponseHead& answer, TokenProofs& proofs, bool client_left) {
  if (!has_token_ && !has_count_statuses_) return {};
  returns_.clear();
  const bool rejected = lists_status(rules_->token.invalid_statuses, answer.status);

  for (std::size_t i = 0; i < steps_.size(); ++i) {
    Charge& charge = charges_[i];
    const Bucket& bucket = *charge.bucket;
    const bool is_charged = steps_[i].outcome == limit::Outcome::charged;
    const bool proves = !rejected && (charge.role == Role::unproven_token || charge.role == Role::hold) &&
                        (is_charged || is_degraded_) && every_reading_pays(bucket) &&
                        accepts_token(*request_, answer, rules_->router.method_override());
    if (charge.key.has_token) {
      if (rejected) proofs.remove(bucket.rule.bucket, keys_.token());
      if (proves) proofs.add(bucket.rule.bucket, keys_.token());
    }

    const bool counts = client_left || bucket.counts_status(answer.status);
    if (is_charged && !charge.is_returned && (!counts || (proves && is_hold(i)))) {
      charge.is_returned = true;
      returns_.emplace_back(steps_[i]).joins_previous = false;
    }
  }
  return returns_;
}

}  // namespace throttlegate::policy

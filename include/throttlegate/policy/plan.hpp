#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "throttlegate/base/address.hpp"
#include "throttlegate/base/time.hpp"
#include "throttlegate/http/head.hpp"
#include "throttlegate/limit/step.hpp"
#include "throttlegate/policy/client.hpp"
#include "throttlegate/policy/key_filler.hpp"
#include "throttlegate/policy/rules.hpp"
#include "throttlegate/policy/token_proofs.hpp"
#include "throttlegate/policy/verdict.hpp"

namespace throttlegate::policy {

/// The largest body in which a key's field is looked for.
inline constexpr std::size_t max_key_body_bytes = std::size_t{64} << 10;

/// What one request pays and, once a store has run its steps, what came of that.
/// It holds views into the rules, the request and itself. Reusing one allocates nothing.
class Plan {
 public:
  /// Forgets the last request, so that an answer to one that could not be routed shows nothing of it.
  void reset() noexcept;

  /// Finds the client and the routes.
  void route(const Rules& rules, const http::RequestHead& request, const base::Peer& peer);

  /// After route(): whether a key needs a field of the request's body.
  [[nodiscard]] bool needs_body() const noexcept;

  /// After route(): fills in the keys and makes the steps. `body` is absent if it is too large or not needed.
  void make_steps(const TokenProofs& proofs, CallerFinder& callers, std::optional<std::string_view> body,
                  base::Time now, PathForm path_form = PathForm::as_sent);

  /// After make_steps(): the request's readings need more steps than a store takes. It has none, and gets a 400.
  [[nodiscard]] bool too_ambiguous() const noexcept { return too_ambiguous_; }

  [[nodiscard]] const Client& client() const noexcept { return client_; }
  [[nodiscard]] std::span<const Match> matches() const noexcept { return matches_.all(); }

  /// Null until route().
  [[nodiscard]] const http::RequestHead* request() const noexcept { return request_; }

  /// The route of the first reading that matched, if any did.
  [[nodiscard]] const Route* first_route() const noexcept { return first_route_; }

  /// Whether `public.share-headers` applies.
  [[nodiscard]] bool share_headers() const noexcept { return share_headers_; }

  /// For the store to charge; empty until make_steps().
  [[nodiscard]] std::span<limit::Step> steps() noexcept { return steps_; }
  [[nodiscard]] std::span<const limit::Step> steps() const noexcept { return steps_; }

  [[nodiscard]] const Bucket& bucket_of(std::size_t step) const noexcept { return *charges_[step].bucket; }

  /// Whether a step only holds a unit for a token that is not proven, and so is no throttle of its own.
  [[nodiscard]] bool is_hold(std::size_t step) const noexcept { return charges_[step].role == Role::hold; }

  /// Whether any step could refuse the request, that is, is not in shadow.
  [[nodiscard]] bool is_enforced() const noexcept;

  /// Whether a unit may go back for the status of the answer.
  [[nodiscard]] bool has_count_statuses() const noexcept { return has_count_statuses_; }

  /// After the charge, and before the functions below: one decision for each throttle that had a say. Without the
  /// store's answer all are degraded, and the plan neither refuses nor shows a quota.
  [[nodiscard]] std::span<const Decision> decide(bool store_answered);

  /// Whether the request may not go on.
  [[nodiscard]] bool refused() const noexcept;

  /// Why not.
  [[nodiscard]] std::optional<Denial> denial() const noexcept;

  /// The limit with the lowest Remaining, the later on a tie; none if nothing that may be shown is charged.
  [[nodiscard]] std::optional<Quota> quota() const noexcept;

  /// Every limit that may be shown. Good until the next call.
  [[nodiscard]] std::span<const Quota> quotas() const;

  /// Learns from the app's answer whether the token is good and whether the request counts. Returns the steps whose
  /// units go back to the store before the answer is sent. The request's views must still be good.
  [[nodiscard]] std::span<limit::Step> settle(const http::ResponseHead& answer, TokenProofs& proofs, bool client_left);

 private:
  enum class Role : std::uint8_t { plain, proven_token, unproven_token, hold };

  /// Why there is a step.
  struct Charge {
    const Bucket* bucket = nullptr;
    const limit::Rule* rule = nullptr;  ///< The bucket's, for this caller.
    KeyFiller::Filled key;
    const Route* route = nullptr;
    const Match* last_payer = nullptr;
    std::uint32_t cost = 1;
    Role role = Role::plain;
    bool joins_previous = false;
    bool is_returned = false;
  };
  using Position = std::vector<Charge>::iterator;

  // plan.cpp
  [[nodiscard]] const limit::Rule& rule_for_caller(const Bucket& bucket);
  void add_chain(const Chain& chain, const Match* match, const TokenProofs& proofs);
  void add_charge(const Charge& charge);
  void add_with_hold(Charge own, Charge hold);
  [[nodiscard]] Position find_shared(const Charge& charge) noexcept;

  // plan_verdict.cpp
  [[nodiscard]] Decision decision_of(std::size_t step, Decision::Kind kind) const noexcept;
  [[nodiscard]] bool yields_to_partner(std::size_t step) const noexcept;
  [[nodiscard]] bool is_shown(std::size_t step) const noexcept;
  [[nodiscard]] Quota quota_of(std::size_t step, std::size_t rate) const noexcept;

  // plan_settlement.cpp
  [[nodiscard]] bool every_reading_pays(const Bucket& bucket) const noexcept;

  const Rules* rules_ = nullptr;
  const http::RequestHead* request_ = nullptr;
  const Route* first_route_ = nullptr;
  Client client_;
  Matches matches_;
  KeyFiller keys_;
  std::vector<Charge> charges_;  ///< One for each step.
  std::vector<limit::Step> steps_;
  std::vector<limit::Step> returns_;
  std::vector<Decision> decisions_;
  mutable std::vector<Quota> quotas_;
  bool share_headers_ = false;
  bool too_ambiguous_ = false;
  bool has_token_ = false;
  bool has_count_statuses_ = false;
  bool is_degraded_ = false;
};

}  // namespace throttlegate::policy

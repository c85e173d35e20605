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

namespace throttlegate::policy {

/// The limit that refused a request: of those that refused together, the one with the longest wait.
struct Denial {
  std::string_view bucket;
  std::string_view key;    ///< With digests for secrets.
  std::string_view route;  ///< The pattern; empty if no route matched.
  std::uint32_t limit = 0;
  std::uint32_t window_s = 0;
  std::uint32_t count = 0;  ///< Without the refused request.
  std::uint32_t retry_after_s = 0;
  std::int64_t reset_s = 0;
};

/// What an admitted client is told of its budget.
struct Quota {
  std::uint32_t limit = 0;
  std::uint32_t remaining = 0;
};

/// What one request pays and, once a store has run its steps, what came of that.
/// It holds views into the rules, the request and itself. Reusing one allocates nothing.
class Plan {
 public:
  /// Forgets the last request, so that an answer to one that could not be routed shows nothing of it.
  void reset() noexcept;

  /// Finds the client and the routes.
  void route(const Rules& rules, const http::RequestHead& request, const base::Peer& peer);

  /// After route(): fills in the keys and makes the steps.
  void make_steps(const TokenProofs& proofs, base::Time now);

  /// After make_steps(): the request's readings need more steps than a store takes. It has none, and gets a 400.
  [[nodiscard]] bool too_ambiguous() const noexcept { return too_ambiguous_; }

  [[nodiscard]] const Client& client() const noexcept { return client_; }

  /// The route of the first reading that matched, if any did.
  [[nodiscard]] const Route* first_route() const noexcept { return first_route_; }

  /// Whether `public.share-headers` applies.
  [[nodiscard]] bool share_headers() const noexcept { return share_headers_; }

  /// For the store to charge; empty until make_steps().
  [[nodiscard]] std::span<limit::Step> steps() noexcept { return steps_; }
  [[nodiscard]] std::span<const limit::Step> steps() const noexcept { return steps_; }

  /// Whether a step only holds a unit for a token that is not proven, and so is no throttle of its own.
  [[nodiscard]] bool is_hold(std::size_t step) const noexcept { return charges_[step].role == Role::hold; }

  /// After the charge: whether the request may not go on.
  [[nodiscard]] bool refused() const noexcept;

  /// After the charge: why not.
  [[nodiscard]] std::optional<Denial> denial() const noexcept;

  /// After the charge: the limit with the lowest Remaining, the later on a tie; none if nothing is charged.
  [[nodiscard]] std::optional<Quota> quota() const noexcept;

  /// Learns from the app's answer whether the token is good. Returns the steps whose units go back to the store
  /// before the answer is sent. The request's views must still be good.
  [[nodiscard]] std::span<limit::Step> settle(const http::ResponseHead& answer, TokenProofs& proofs);

 private:
  enum class Role : std::uint8_t { plain, proven_token, unproven_token, hold, returned_hold };

  /// Why there is a step.
  struct Charge {
    const Bucket* bucket = nullptr;
    KeyFiller::Filled key;
    Role role = Role::plain;
    const Route* route = nullptr;
    const Match* last_payer = nullptr;
    bool joins_previous = false;
  };
  using Position = std::vector<Charge>::iterator;

  void add_chain(const Chain& chain, const Match* match, const TokenProofs& proofs);
  void add_charge(const Charge& charge);
  void add_with_hold(Charge own, Charge hold);
  [[nodiscard]] Position find_shared(const Charge& charge) noexcept;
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
  bool share_headers_ = false;
  bool too_ambiguous_ = false;
  bool has_token_ = false;
};

}  // namespace throttlegate::policy

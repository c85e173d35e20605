#pragma once

#include <span>

#include "throttlegate/base/address.hpp"
#include "throttlegate/base/time.hpp"
#include "throttlegate/http/head.hpp"
#include "throttlegate/limit/step.hpp"
#include "throttlegate/policy/client.hpp"
#include "throttlegate/policy/rules.hpp"
#include "throttlegate/policy/token_proofs.hpp"

namespace throttlegate::policy {

/// What one request pays and, once a store has run its steps, what came of that.
/// It holds views into the rules and the request. Reusing one allocates nothing.
class Plan {
 public:
  /// Finds the client and the routes.
  void route(const Rules& rules, const http::RequestHead& request, const base::Peer& peer);

  /// After route(): fills in the keys and makes the steps.
  void make_steps(const TokenProofs& proofs, base::Time now);

  [[nodiscard]] const Client& client() const noexcept;

  /// The route of the first reading that matched, if any did.
  [[nodiscard]] const Route* first_route() const noexcept;

  /// For the store to charge; empty until make_steps().
  [[nodiscard]] std::span<limit::Step> steps() noexcept;

  /// After the charge: whether the request may not go on.
  [[nodiscard]] bool refused() const noexcept;

  /// Learns from the app's status whether the token is good. Returns the steps whose units go back to the store
  /// before the answer is sent.
  [[nodiscard]] std::span<limit::Step> settle(unsigned status, TokenProofs& proofs);
};

}  // namespace throttlegate::policy

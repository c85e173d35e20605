#pragma once

#include <cstdint>
#include <string_view>

#include "throttlegate/policy/bucket.hpp"
#include "throttlegate/policy/route.hpp"

// What a plan reports once a store has run its steps.
namespace throttlegate::policy {

/// What one throttle made of a request, for logs and metrics.
struct Decision {
  enum class Kind : std::uint8_t { allowed, denied, shadow_denied, degraded };

  const Bucket* bucket = nullptr;
  Kind kind = Kind::allowed;
  std::string_view key;    ///< With digests for secrets.
  std::string_view route;  ///< The pattern; empty if no route matched.

  /// Of the rate with the longest wait, or else the lowest Remaining.
  std::uint32_t limit = 0;
  std::uint32_t window_s = 0;
  std::uint32_t count = 0;  ///< Without a refused request.

  std::int64_t locked_until_s = 0;
  bool starts_lockout = false;
};

/// The limit that refused a request: of those that refused together, the one with the longest wait. A bucket that
/// drops must stay unseen, so it is named only if no other refused.
struct Denial {
  const Route* route = nullptr;  ///< Whose chain refused; null if no route matched.
  bool drops = false;
  std::uint32_t limit = 0;
  std::uint32_t window_s = 0;
  std::uint32_t retry_after_s = 0;
  std::int64_t reset_s = 0;
};

/// What a client is told of one limit.
struct Quota {
  std::string_view bucket;
  bool is_one_of_several = false;  ///< Its bucket has other limits.
  std::uint32_t limit = 0;
  std::uint32_t window_s = 0;
  std::uint32_t remaining = 0;
  std::uint32_t retry_after_s = 0;  ///< 0 unless this limit refused.
  std::int64_t reset_s = 0;         ///< 0 if no window is open.
};

}  // namespace throttlegate::policy

#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "throttlegate/base/time.hpp"
#include "throttlegate/policy/style.hpp"
#include "throttlegate/policy/verdict.hpp"

// The fields that tell a client its budget.
namespace throttlegate::policy {

[[nodiscard]] constexpr bool shows_laravel(RateHeaders headers) noexcept {
  return headers == RateHeaders::laravel || headers == RateHeaders::both;
}

[[nodiscard]] constexpr bool shows_ietf(RateHeaders headers) noexcept {
  return headers == RateHeaders::ietf || headers == RateHeaders::both;
}

/// X-RateLimit-Limit and X-RateLimit-Remaining.
void append_quota(std::string& out, std::uint32_t limit, std::uint32_t remaining);

/// Retry-After, with Laravel's three fields around it if they are shown.
void append_denial_fields(std::string& out, const Denial& denial, RateHeaders headers);

/// RateLimit-Policy and RateLimit, of draft-ietf-httpapi-ratelimit-headers-10; nothing without quotas.
void append_ietf_fields(std::string& out, std::span<const Quota> quotas, base::Time now);

}  // namespace throttlegate::policy

#include "rate_fields.hpp"

#include <algorithm>

#include "throttlegate/base/text.hpp"
#include "throttlegate/http/reply.hpp"

namespace throttlegate::policy {
namespace {

/// As a structured field's String, which holds only printable ASCII.
void append_policy_name(std::string& out, const Quota& quota) {
  out += '"';
  for (const char c : quota.bucket) {
    if (c == '"' || c == '\\') out += '\\';
    out += c >= ' ' && c <= '~' ? c : '?';
  }
  if (quota.is_one_of_several) {
    out += '-';
    base::append_number(out, quota.window_s);
  }
  out += '"';
}

std::int64_t seconds_to_reset(const Quota& quota, base::Time now) noexcept {
  if (quota.retry_after_s != 0) return quota.retry_after_s;
  return quota.reset_s == 0 ? 0 : std::max<std::int64_t>(quota.reset_s - base::unix_seconds(now), 0);
}

}  // namespace

void append_quota(std::string& out, std::uint32_t limit, std::uint32_t remaining) {
  out.append("X-RateLimit-Limit: ");
  base::append_number(out, limit);
  out.append("\r\nX-RateLimit-Remaining: ");
  base::append_number(out, remaining);
  out.append("\r\n");
}

void append_denial_fields(std::string& out, const Denial& denial, RateHeaders headers) {
  if (shows_laravel(headers)) append_quota(out, denial.limit, 0);
  http::append_field(out, "Retry-After", denial.retry_after_s);
  if (shows_laravel(headers)) http::append_field(out, "X-RateLimit-Reset", denial.reset_s);
}

void append_ietf_fields(std::string& out, std::span<const Quota> quotas, base::Time now) {
  if (quotas.empty()) return;
  std::string_view before = "RateLimit-Policy: ";
  for (const Quota& quota : quotas) {
    append_policy_name(out.append(before), quota);
    base::append_number(out.append(";q="), quota.limit);
    base::append_number(out.append(";w="), quota.window_s);
    before = ", ";
  }
  before = "\r\nRateLimit: ";
  for (const Quota& quota : quotas) {
    append_policy_name(out.append(before), quota);
    base::append_number(out.append(";r="), quota.remaining);
    base::append_number(out.append(";t="), seconds_to_reset(quota, now));
    before = ", ";
  }
  out.append("\r\n");
}

}  // namespace throttlegate::policy

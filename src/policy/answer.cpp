#include "throttlegate/policy/answer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "field_copier.hpp"
#include "throttlegate/base/text.hpp"

namespace throttlegate::policy {
namespace {

using http::FieldId;

constexpr unsigned too_many_requests = 429;
constexpr std::string_view json_type_field = "Content-Type: application/json\r\n";
constexpr std::string_view laravel_cache_field = "Cache-Control: no-cache, private\r\n";
constexpr std::string_view laravel_body = R"({"message":"Too Many Attempts."})";
constexpr std::string_view share_fields = "X-Robots-Tag: noindex, nofollow\r\nCache-Control: private, no-store\r\n";
constexpr std::string_view share_body = R"({"error":"Too many requests"})";

void append_quota(std::string& out, const Quota& quota) {
  out.append("X-RateLimit-Limit: ");
  base::append_number(out, quota.limit);
  out.append("\r\nX-RateLimit-Remaining: ");
  base::append_number(out, quota.remaining);
  out.append("\r\n");
}

/// PHP's (int) cast: the number that the text starts with, cut to a whole one, else 0.
double php_integer(std::string_view text) noexcept {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  if (text.empty() || (!base::is_digit(text.front()) && text.front() != '.')) return 0;

  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc::result_out_of_range && std::find(text.data(), end, '-') == end) {
    number = std::numeric_limits<double>::max();
  }
  return std::trunc(is_negative ? -number : number);
}

bool app_reports_no_more(const http::Fields& fields, const Quota& quota) noexcept {
  if (!fields.has(FieldId::x_ratelimit_remaining)) return false;
  const auto field = std::find_if(fields.begin(), fields.end(),
                                  [](const http::Field& each) { return each.id == FieldId::x_ratelimit_remaining; });
  return !field->hop_by_hop && php_integer(field->value) <= quota.remaining;
}

bool describes_body(std::string_view name) noexcept {
  constexpr std::array<std::string_view, 13> names{"Accept-Ranges",
                                                   "Content-Digest",
                                                   "Content-Disposition",
                                                   "Content-Encoding",
                                                   "Content-Language",
                                                   "Content-Location",
                                                   "Content-MD5",
                                                   "Content-Range",
                                                   "Content-Type",
                                                   "Digest",
                                                   "ETag",
                                                   "Last-Modified",
                                                   "Repr-Digest"};
  return std::any_of(names.begin(), names.end(), [&](std::string_view each) { return base::iequals(name, each); });
}

/// Removes from whole lines those that `public.share-headers` replaces.
void erase_share_fields(std::string& lines) {
  for (std::size_t begin = 0; begin < lines.size();) {
    std::string_view rest = std::string_view(lines).substr(begin);
    std::string_view line = base::take_until(rest, '\n');
    const std::size_t size = lines.size() - begin - rest.size();
    const FieldId id = http::field_id(base::take_until(line, ':'));
    if (id == FieldId::cache_control || id == FieldId::x_robots_tag) {
      lines.erase(begin, size);
    } else {
      begin += size;
    }
  }
}

}  // namespace

void make_refusal(const Plan& plan, base::Time /*now*/, http::Reply& reply) {
  reply.reset(too_many_requests);
  reply.body.append(plan.share_headers() ? share_body : laravel_body);
  reply.fields.append(json_type_field).append(plan.share_headers() ? share_fields : laravel_cache_field);
  if (const auto denial = plan.denial()) {
    append_quota(reply.fields, {denial->limit, 0});
    http::append_field(reply.fields, "Retry-After", denial->retry_after_s);
    http::append_field(reply.fields, "X-RateLimit-Reset", denial->reset_s);
  }
}

void decorate_error(const Plan& plan, base::Time /*now*/, http::Reply& reply) {
  if (plan.share_headers()) {
    erase_share_fields(reply.fields);
    reply.fields.append(share_fields);
  }
  if (const auto quota = plan.quota()) append_quota(reply.fields, *quota);
}

std::optional<std::string_view> append_answer_fields(std::string& out, const Plan& plan,
                                                     const http::ResponseHead& answer, base::Time now) {
  std::optional<Quota> quota = plan.quota();
  if (quota && app_reports_no_more(answer.fields, *quota)) quota.reset();
  const bool replaces_body = plan.share_headers() && answer.status == too_many_requests;

  const auto is_replaced = [&](const http::Field& field) {
    switch (field.id) {
      case FieldId::content_length: return true;
      case FieldId::x_ratelimit_limit:
      case FieldId::x_ratelimit_remaining: return quota.has_value();
      case FieldId::cache_control:
      case FieldId::x_robots_tag: return plan.share_headers();
      default: return replaces_body && describes_body(field.name);
    }
  };
  FieldCopier copier(out);
  bool has_date = false;
  for (const http::Field& field : answer.fields) {
    if (field.hop_by_hop || is_replaced(field)) continue;
    copier.copy(field);
    has_date = has_date || field.id == FieldId::date;
  }
  copier.flush();

  if (!has_date) out.append(http::date_field(now));  // RFC 9110, 6.6.1.
  if (quota) append_quota(out, *quota);
  if (plan.share_headers()) out.append(share_fields);
  if (!replaces_body) return std::nullopt;
  out.append(json_type_field);
  return share_body;
}

}  // namespace throttlegate::policy

#include "throttlegate/policy/answer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "cors.hpp"
#include "field_copier.hpp"
#include "rate_fields.hpp"
#include "response_text.hpp"
#include "throttlegate/base/text.hpp"

namespace throttlegate::policy {
namespace {

using http::FieldId;

constexpr unsigned no_content = 204;
constexpr unsigned too_many_requests = 429;
constexpr std::string_view json_type_field = "Content-Type: application/json\r\n";
constexpr std::string_view laravel_cache_field = "Cache-Control: no-cache, private\r\n";
constexpr std::string_view share_fields = "X-Robots-Tag: noindex, nofollow\r\nCache-Control: private, no-store\r\n";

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

bool is_cors_grant(std::string_view name) noexcept {
  return base::iequals(name, "Access-Control-Allow-Origin") || base::iequals(name, "Access-Control-Allow-Credentials");
}

const Style& style_of(const Route* route) noexcept {
  static const Style plain;
  return route != nullptr ? route->group->style : plain;
}

void write_response(const Style& style, const Denial& denial, const http::Fields& request, http::Reply& reply) {
  const Response& response = *style.deny_response;
  reply.reset(response.status);
  const bool is_html = response.html && prefers_html(request, response.content_type);
  append_filled_in(reply.body, is_html ? *response.html : response.body, denial);
  http::append_field(reply.fields, "Content-Type", is_html ? "text/html; charset=utf-8" : response.content_type);
  if (response.html) reply.fields.append("Vary: Accept\r\n");
  bool names_caching = false;
  for (const auto& [name, value] : response.fields) {
    // A browser rejects an answer that has one of these twice.
    if (!style.cors.origins.empty() && is_cors_grant(name)) continue;
    append_filled_in(reply.fields.append(name).append(": "), value, denial);
    reply.fields.append("\r\n");
    names_caching = names_caching || base::iequals(name, "Cache-Control");
  }
  if (!names_caching) reply.fields.append(laravel_cache_field);
}

void impose_share_fields(const Plan& plan, http::Reply& reply) {
  if (!plan.share_headers()) return;
  erase_share_fields(reply.fields);
  reply.fields.append(share_fields);
}

void append_quotas(std::string& out, const Plan& plan, const std::optional<Quota>& lowest, RateHeaders headers,
                   base::Time now) {
  if (lowest && shows_laravel(headers)) append_quota(out, lowest->limit, lowest->remaining);
  if (shows_ietf(headers)) append_ietf_fields(out, plan.quotas(), now);
}

}  // namespace

void make_refusal(const Plan& plan, base::Time now, http::Reply& reply) {
  const Denial denial = plan.denial().value_or(Denial{});
  const Style& style = style_of(denial.route);
  const http::Fields& request = plan.request()->fields;
  if (denial.drops) {
    reply.reset(no_content);
    append_quotas(reply.fields, plan, plan.quota(), style.rate_headers, now);
  } else if (style.deny_response && !(plan.share_headers() && style.deny_response->status == too_many_requests)) {
    write_response(style, denial, request, reply);
  } else {
    reply.reset(too_many_requests);
    reply.body.append(plan.share_headers() ? share_body : laravel_body);
    reply.fields.append(json_type_field).append(laravel_cache_field);
  }
  impose_share_fields(plan, reply);
  if (!denial.drops) {
    append_denial_fields(reply.fields, denial, style.rate_headers);
    append_quotas(reply.fields, plan, std::nullopt, style.rate_headers, now);
  }
  append_cors_fields(reply.fields, style, request);
}

void decorate_error(const Plan& plan, base::Time now, http::Reply& reply) {
  const Style& style = style_of(plan.first_route());
  impose_share_fields(plan, reply);
  append_quotas(reply.fields, plan, plan.quota(), style.rate_headers, now);
  if (plan.request() != nullptr) append_cors_fields(reply.fields, style, plan.request()->fields);
}

std::optional<std::string_view> append_answer_fields(std::string& out, const Plan& plan,
                                                     const http::ResponseHead& answer, base::Time now) {
  const RateHeaders headers = style_of(plan.first_route()).rate_headers;
  std::optional<Quota> quota = shows_laravel(headers) ? plan.quota() : std::nullopt;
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
  append_quotas(out, plan, quota, headers, now);
  if (plan.share_headers()) out.append(share_fields);
  if (!replaces_body) return std::nullopt;
  out.append(json_type_field);
  return share_body;
}

}  // namespace throttlegate::policy

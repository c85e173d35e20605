#include "cors.hpp"

#include <algorithm>

#include "rate_fields.hpp"
#include "throttlegate/base/text.hpp"
#include "throttlegate/http/reply.hpp"

namespace throttlegate::policy {

void append_cors_fields(std::string& out, const Style& style, const http::Fields& request) {
  const auto lists = [&](std::string_view origin) {
    return std::any_of(style.cors.origins.begin(), style.cors.origins.end(),
                       [&](const std::string& each) { return base::iequals(each, origin); });
  };
  const std::string_view origin = request.value(http::FieldId::origin);
  if (origin.empty()) return;
  const bool is_named = origin != "*" && lists(origin);
  if (!is_named && !lists("*")) return;

  http::append_field(out, "Access-Control-Allow-Origin", is_named ? origin : "*");
  if (is_named && style.cors.credentials) out.append("Access-Control-Allow-Credentials: true\r\n");
  out.append("Vary: Origin\r\nAccess-Control-Expose-Headers: Retry-After");
  if (shows_laravel(style.rate_headers)) out.append(", X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset");
  if (shows_ietf(style.rate_headers)) out.append(", RateLimit-Policy, RateLimit");
  out.append("\r\n");
}

}  // namespace throttlegate::policy

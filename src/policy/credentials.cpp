#include "throttlegate/policy/credentials.hpp"

#include "throttlegate/base/text.hpp"

namespace throttlegate::policy {
namespace {

/// What follows the last "SCHEME " in any letter case; empty if there is none.
std::string_view after_last_scheme(std::string_view value, std::string_view scheme) noexcept {
  for (std::size_t space = value.rfind(' '); space != std::string_view::npos && space >= scheme.size();
       space = value.rfind(' ', space - 1)) {
    if (base::iequals(value.substr(space - scheme.size(), scheme.size()), scheme)) return value.substr(space + 1);
  }
  return {};
}

}  // namespace

std::string_view sole_field_value(const http::Fields& fields, std::string_view name) noexcept {
  const http::Field* found = nullptr;
  for (const http::Field& field : fields) {
    if (field.name.size() != name.size() || !http::same_name_to_php(field.name, name)) continue;
    if (found != nullptr) return {};
    found = &field;
  }
  return found == nullptr || found->hop_by_hop ? std::string_view{} : found->value;
}

std::string_view read_token(const TokenRules& rules, const http::Fields& fields) noexcept {
  std::string_view value = sole_field_value(fields, rules.header);
  if (!rules.scheme.empty()) value = after_last_scheme(value, rules.scheme);
  return without_token_id(base::take_until(value, ','));
}

std::string_view without_token_id(std::string_view token) noexcept {
  // Sanctum splits at the first bar, and accepts "7|secret", "007|secret" and "secret" alike.
  if (const std::size_t bar = token.find('|'); bar != std::string_view::npos) token.remove_prefix(bar + 1);
  return base::trim(token);
}

}  // namespace throttlegate::policy

#pragma once

#include <string_view>

#include "throttlegate/http/head.hpp"
#include "throttlegate/policy/rules.hpp"

namespace throttlegate::policy {

/// The value that the app gets for a field. Empty if the name occurs twice, as PHP folds names, or if the field
/// stops at the gateway.
[[nodiscard]] std::string_view sole_field_value(const http::Fields& fields, std::string_view name) noexcept;

/// The request's token, the same however it is spelled; empty if there is none.
[[nodiscard]] std::string_view read_token(const TokenRules& rules, const http::Fields& fields) noexcept;

/// Without Sanctum's leading "id|".
[[nodiscard]] std::string_view without_token_id(std::string_view token) noexcept;

}  // namespace throttlegate::policy

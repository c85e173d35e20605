#pragma once

#include <string>
#include <string_view>

#include "throttlegate/http/head.hpp"
#include "throttlegate/policy/verdict.hpp"

// The text that a refused client gets.
namespace throttlegate::policy {

inline constexpr std::string_view laravel_body = R"({"message":"Too Many Attempts."})";
inline constexpr std::string_view share_body = R"({"error":"Too many requests"})";

/// Appends `text` with the numbers of the denial in place of a Response's placeholders.
void append_filled_in(std::string& out, std::string_view text, const Denial& denial);

/// Whether the request's Accept ranks text/html above `content_type`.
[[nodiscard]] bool prefers_html(const http::Fields& request, std::string_view content_type) noexcept;

}  // namespace throttlegate::policy

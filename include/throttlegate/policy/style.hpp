#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace throttlegate::policy {

/// What a refused client gets. In the bodies and the fields' values, {retry_after}, {limit}, {reset} and {window} stand
/// for those numbers, and any other braces for themselves.
struct Response {
  unsigned status = 429;
  std::string content_type = "application/json";
  std::string body;
  std::optional<std::string> html;  ///< For clients that prefer text/html.
  std::vector<std::pair<std::string, std::string>> fields;
};

/// "laravel" or "public-share"; null for any other name.
[[nodiscard]] std::shared_ptr<const Response> built_in_response(std::string_view name);

enum class RateHeaders : std::uint8_t { laravel, ietf, both, none };

struct Cors {
  std::vector<std::string> origins;  ///< "https://app.example" in lower case, without a default port; or "*".
  bool credentials = false;
};

/// How a group's limits look on the wire.
struct Style {
  std::shared_ptr<const Response> deny_response;  ///< Null for Laravel's.
  RateHeaders rate_headers = RateHeaders::laravel;
  Cors cors;
};

}  // namespace throttlegate::policy

#pragma once

#include <string_view>

namespace throttlegate::proxy {

/// RFC 9110, 9.2.2.
[[nodiscard]] constexpr bool is_idempotent(std::string_view method) noexcept {
  return method == "GET" || method == "HEAD" || method == "PUT" || method == "DELETE" || method == "OPTIONS" ||
         method == "TRACE";
}

/// A request whose connection died before the first byte of an answer.
struct Unanswered {
  bool connection_was_reused = false;
  bool anything_was_sent = false;
  bool idempotent = false;
};

/// An app may close an idle connection just as a request sets out on it. A fresh connection has no such excuse.
[[nodiscard]] constexpr bool may_retry(const Unanswered& attempt) noexcept {
  return attempt.connection_was_reused && (attempt.idempotent || !attempt.anything_was_sent);
}

}  // namespace throttlegate::proxy

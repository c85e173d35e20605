#pragma once

#include "throttlegate/http/head.hpp"

// Which exchanges show that the app accepts a token.
namespace throttlegate::policy {

[[nodiscard]] constexpr bool is_acceptance(unsigned status) noexcept {
  return status / 100 == 2 || status == 304 || status == 101;
}

/// Whether the app may answer this well without looking at its token: it is OPTIONS, is overridden to OPTIONS, or
/// has a `..` that may lead out of its route.
[[nodiscard]] bool may_pass_unchecked(const http::RequestHead& request, bool method_override);

/// Whether this is how Laravel's router, which runs no route middleware for it, answers a body's `_method=OPTIONS`.
[[nodiscard]] bool answers_hidden_options(const http::RequestHead& request, const http::ResponseHead& answer) noexcept;

}  // namespace throttlegate::policy

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "throttlegate/base/time.hpp"
#include "throttlegate/http/head.hpp"
#include "throttlegate/http/reply.hpp"
#include "throttlegate/policy/plan.hpp"

namespace throttlegate::policy {

/// The answer to a request that its plan refused.
void make_refusal(const Plan& plan, base::Time now, http::Reply& reply);

/// Adds the route's fields to an error of the gateway's own, whether or not the steps have been made or charged.
void decorate_error(const Plan& plan, base::Time now, http::Reply& reply);

/// Appends the end-to-end fields of the app's final answer as the client gets them, with a Date and no Content-Length.
/// Returns the body to send in place of the app's, if there is one.
[[nodiscard]] std::optional<std::string_view> append_answer_fields(std::string& out, const Plan& plan,
                                                                   const http::ResponseHead& answer, base::Time now);

}  // namespace throttlegate::policy

#pragma once

#include <string>
#include <vector>

#include "throttlegate/policy/plan.hpp"

// The sections of what `explain` prints, as lines that may still hold control characters.
namespace throttlegate::tools {

using Lines = std::vector<std::string>;

[[nodiscard]] Lines explain_routes(const policy::Rules& rules, const policy::Plan& plan);
[[nodiscard]] Lines explain_client(const policy::ClientRules& rules, const policy::Plan& plan);
[[nodiscard]] Lines explain_caller(const policy::Rules& rules, const policy::Plan& plan, const policy::Caller& caller);
[[nodiscard]] Lines explain_limits(const policy::Rules& rules, const policy::Plan& plan);

}  // namespace throttlegate::tools

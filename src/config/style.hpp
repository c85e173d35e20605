#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "reader/value.hpp"
#include "throttlegate/policy/style.hpp"

namespace throttlegate::config {

/// The built-in responses and every one that the file names, even a wrong one.
using NamedResponses = std::map<std::string, std::shared_ptr<const policy::Response>, std::less<>>;

[[nodiscard]] NamedResponses read_responses(const Value& value);

/// A group's `deny_response`, `rate_headers` and `cors`.
[[nodiscard]] policy::Style read_style(const Mapping& group, const NamedResponses& responses);

}  // namespace throttlegate::config

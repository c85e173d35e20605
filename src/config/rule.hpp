#pragma once

#include <string_view>

#include "reader/value.hpp"
#include "throttlegate/policy/bucket.hpp"

namespace throttlegate::config {

/// What a bucket tells the store: its `limit`, `algorithm`, `burst` and `lockout`, and the same for its `profiles`.
void read_rules(const Mapping& keys, std::string_view name, policy::Bucket& bucket);

}  // namespace throttlegate::config

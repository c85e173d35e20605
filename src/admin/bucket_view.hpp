#pragma once

#include <string_view>
#include <vector>

#include "throttlegate/policy/rules.hpp"

namespace throttlegate::admin {

/// All that counts under one bucket name: a named bucket with its profiles, or every inline throttle.
/// It points into the rules that it was made from.
struct BucketView {
  struct Limits {
    const limit::Rule* rule = nullptr;
    std::string_view profile;  ///< Empty for callers without one.
  };

  std::string_view name;
  std::vector<Limits> limits;  ///< Without repeats, and without those that are unlimited.
  std::vector<policy::KeyTemplate> keys;
  bool enforce = true;
};

/// The named buckets in file order, then `inline` if a chain has such a throttle.
[[nodiscard]] std::vector<BucketView> view_buckets(const policy::Rules& rules);

}  // namespace throttlegate::admin

#pragma once

#include <string>
#include <vector>

#include "throttlegate/policy/rules.hpp"

namespace throttlegate::tools::replay {

/// What some logs tell and others do not.
struct LogContents {
  bool has_queries = true;
  bool has_browser_fields = false;  ///< Referer and User-Agent.
};

/// Sentences on what a live gateway would have keyed the bucket by and the logs lack, and what stood in for it.
[[nodiscard]] std::vector<std::string> describe_missing_keys(const policy::Bucket& bucket,
                                                             const policy::IdentityRules& identity,
                                                             const LogContents& contents);

}  // namespace throttlegate::tools::replay

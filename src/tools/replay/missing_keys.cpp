#include "missing_keys.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "../table.hpp"
#include "throttlegate/base/text.hpp"
#include "throttlegate/tools/route_table.hpp"

namespace throttlegate::tools::replay {
namespace {

using KeySource = policy::KeyTemplate::Source;

bool is_logged(const policy::KeyTemplate::Part& part, const LogContents& contents) noexcept {
  switch (part.source) {
    case KeySource::text:
    case KeySource::ip:
    case KeySource::param: return true;
    case KeySource::query: return contents.has_queries;
    case KeySource::header:
      return contents.has_browser_fields &&
             (base::iequals(part.name, "User-Agent") || base::iequals(part.name, "Referer"));
    default: return false;
  }
}

/// Then a live gateway would pass over it too.
bool has_no_source(const policy::KeyTemplate& key, const policy::IdentityRules& identity) noexcept {
  return (key.uses(KeySource::user) && !identity.has_user_source()) ||
         (key.uses(KeySource::tenant) && !identity.has_tenant_source());
}

}  // namespace

std::vector<std::string> describe_missing_keys(const policy::Bucket& bucket, const policy::IdentityRules& identity,
                                               const LogContents& contents) {
  std::vector<std::string> missing;
  std::string_view used = "{ip}";
  for (const policy::KeyTemplate& key : bucket.keys) {
    if (has_no_source(key, identity)) continue;
    const auto parts = key.parts();
    if (std::all_of(parts.begin(), parts.end(), [&](const auto& part) { return is_logged(part, contents); })) {
      used = key.text();
      break;
    }
    missing.push_back(key.text());
  }

  std::vector<std::string> notes;
  if (!missing.empty()) {
    notes.push_back(fmt::format("{}: the logs cannot supply {}, so {} was used instead.", bucket.rule.bucket,
                                joined(missing, " or ", ""), used));
  }
  if (!bucket.profiles.empty() || (bucket.user_rule && identity.has_user_source())) {
    notes.push_back(fmt::format("{}: the logs cannot supply users or their profiles, so everybody got {}.",
                                bucket.rule.bucket, describe_limits(bucket.rule)));
  }
  for (std::string& note : notes) note = base::printable(note);
  return notes;
}

}  // namespace throttlegate::tools::replay

#include <algorithm>

#include "rule.hpp"
#include "sections.hpp"

namespace throttlegate::config {
namespace {

using policy::KeyTemplate;

constexpr std::size_t max_name_length = 100;
constexpr std::size_t max_key_templates = 16;

void check_name(const NamedValue& entry) {
  if (!is_word(entry.name, "-_.") || entry.name.size() > max_name_length) {
    entry.key.error(concat(quote(entry.name), " is not a bucket name; write up to ", max_name_length,
                           " letters, digits, hyphens, underscores and dots"));
  } else if (entry.name == policy::inline_bucket_name) {
    entry.key.error("the name \"inline\" is reserved for throttles such as throttle:60,1; choose another");
  }
}

std::vector<KeyTemplate> read_keys(const Value& value, const policy::IdentityRules& identity) {
  if (!value) return policy::default_keys();
  std::vector<KeyTemplate> keys;
  const std::vector<Value> items = value.filled_list("\"{ip}\"");
  if (items.size() > max_key_templates) {
    value.error(concat("a bucket takes at most ", max_key_templates, " key templates; remove some"));
    return keys;
  }
  for (const Value& item : items) {
    auto key = item.parse(KeyTemplate::parse, "a key such as {ip}");
    if (!key) continue;
    if (key->uses(KeyTemplate::Source::user) && !identity.has_user_source()) {
      item.warn(concat(item.shown(), " is never used, since nothing gives {user}; ",
                       "set identity.jwt or identity.headers.user, or key by {token} or {ip}"));
    } else if (key->uses(KeyTemplate::Source::tenant) && !identity.has_tenant_source()) {
      item.warn(concat(item.shown(), " is never used, since nothing gives {tenant}; ",
                       "set identity.jwt.tenant_claim or identity.headers.tenant"));
    }
    keys.push_back(*std::move(key));
  }
  return keys;
}

std::vector<unsigned> read_counted_statuses(const Value& value) {
  std::vector<unsigned> statuses;
  for (const Value& item : value.filled_list("[401, 422]")) {
    if (const auto status = item.number(200U, 599U)) statuses.push_back(*status);
  }
  return statuses;
}

base::Result<base::Cidr> parse_exempt_range(std::string_view text) {
  if (const auto range = base::Cidr::parse(text)) return *range;
  return base::Error{concat(quote(text), " is not an address or CIDR; write one such as 10.0.0.0/8")};
}

base::CidrSet read_exempt(const Value& value) {
  std::vector<base::Cidr> ranges;
  for (const Value& item : value.list()) {
    if (const auto range = item.parse(parse_exempt_range, "a CIDR such as 10.0.0.0/8")) ranges.push_back(*range);
  }
  return base::CidrSet(std::move(ranges));
}

void warn_of_idle_keys(const Mapping& keys, const policy::Bucket& bucket) {
  if (!keys["limit"].says("unlimited")) return;
  if (keys["burst"]) keys["burst"].warn("burst does nothing, since the limit is unlimited; remove it");
  const auto is_limited = [](const auto& profile) { return !profile.second.rates.empty(); };
  if (std::any_of(bucket.profiles.begin(), bucket.profiles.end(), is_limited)) return;
  for (const std::string_view key : {"key", "algorithm", "enforce", "on_deny", "lockout", "count_statuses", "exempt"}) {
    if (!keys[key]) continue;
    keys[key].warn(concat(key, " does nothing, since the limit is unlimited; remove it, or write a rate"));
  }
}

}  // namespace

NamedBuckets read_buckets(const Value& value, Enforcement enforcement, Config& config) {
  const policy::IdentityRules& identity = config.rules.identity;
  NamedBuckets named;
  for (const NamedValue& entry : value.named_values()) {
    check_name(entry);
    const Mapping keys = entry.value.mapping({"limit", "key", "algorithm", "burst", "enforce", "on_deny", "lockout",
                                              "count_statuses", "profiles", "exempt"});
    auto bucket = std::make_shared<policy::Bucket>();
    read_rules(keys, entry.name, *bucket);
    bucket->keys = read_keys(keys["key"], identity);
    bucket->enforce = enforcement.decide(keys["enforce"].boolean());
    bucket->drops = keys["on_deny"].choice<bool>({{"reject", false}, {"drop", true}}).value_or(false);
    bucket->count_statuses = read_counted_statuses(keys["count_statuses"]);
    bucket->exempt = read_exempt(keys["exempt"]);
    bucket->index = config.rules.buckets.size();
    warn_of_idle_keys(keys, *bucket);
    if (!bucket->profiles.empty() && !identity.has_profile_source()) {
      keys["profiles"].warn("no caller has a profile; set identity.jwt.profile_claim or identity.tenant_profiles");
    }
    named.emplace(entry.name, bucket);
    config.rules.buckets.push_back(std::move(bucket));
  }
  return named;
}

}  // namespace throttlegate::config

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "enforcement.hpp"
#include "reader/value.hpp"
#include "throttlegate/config/config.hpp"
#include "throttlegate/config/load.hpp"

// Each section reads its keys into the config and reports what is wrong. The config is thrown away after any error.
namespace throttlegate::config {

/// Every bucket that the file names, even a wrong one, so that using it is not a second error.
using NamedBuckets = std::map<std::string, std::shared_ptr<const policy::Bucket>, std::less<>>;

/// After read_http(), which says whom a PROXY listener trusts.
void read_listeners(const Mapping& root, const Overrides& overrides, Config& config);
void read_admin(const Value& value, const Overrides& overrides, Config& config);

/// `upstream` and `upstreams`. A wrong one keeps its name and place, so that using it is not a second error.
void read_upstreams(const Mapping& root, const Overrides& overrides, Config& config);

/// The index of the upstream that a group names.
[[nodiscard]] std::size_t find_upstream(const Value& value, const std::vector<Upstream>& upstreams);

void read_log(const Value& value, Config& config);
void read_http(const Value& value, Config& config);

/// `store` and `scope`.
void read_store(const Mapping& root, UrlCheck check_postgres_url, Config& config);
void read_identity(const Value& value, Config& config);
[[nodiscard]] NamedBuckets read_buckets(const Value& value, Enforcement enforcement, Config& config);

/// `responses`, `middleware` and `groups`.
void read_routes(const Mapping& root, const NamedBuckets& buckets, Enforcement enforcement, Config& config);

}  // namespace throttlegate::config

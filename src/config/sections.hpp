#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "reader/value.hpp"
#include "throttlegate/config/config.hpp"
#include "throttlegate/config/load.hpp"

// Each section reads its keys into the config and reports what is wrong. The config is thrown away after any error.
namespace throttlegate::config {

/// Every bucket that the file names, even a wrong one, so that using it is not a second error.
using NamedBuckets = std::map<std::string, std::shared_ptr<const policy::Bucket>, std::less<>>;

/// `listen`, `upstream` and `admin`.
void read_addresses(const Mapping& root, const Overrides& overrides, Config& config);

void read_log(const Value& value, Config& config);
void read_http(const Value& value, Config& config);
void read_store(const Value& value, Config& config);
void read_identity(const Value& value, Config& config);
[[nodiscard]] NamedBuckets read_buckets(const Value& value, Config& config);

/// `middleware` and `groups`.
void read_routes(const Mapping& root, const NamedBuckets& buckets, Config& config);

}  // namespace throttlegate::config

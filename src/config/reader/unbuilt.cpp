#include "unbuilt.hpp"

#include <array>

#include "wording.hpp"

namespace throttlegate::config {
namespace {

struct Unbuilt {
  std::string_view setting;
  std::string_view instead = "remove it";
};

// Whoever builds a setting deletes its row.
constexpr auto unbuilt = std::to_array<Unbuilt>({
    {"upstreams", "write one upstream"},
    {"scope"},
    {"enforce", "remove it, and every limit is enforced"},
    {"responses"},
    {"listen: a list", "write one address"},
    {"listen: a mapping", "write HOST:PORT"},
    {"listen: unix", "write HOST:PORT"},
    {"upstream: a list", "write one URL"},
    {"upstream: a mapping", "write http://HOST:PORT"},
    {"upstream: unix", "write http://HOST:PORT"},
    {"upstream: https", "write http://HOST:PORT"},
    {"admin.listen: unix", "write HOST:PORT"},
    {"admin.token"},
    {"admin.token_file"},
    {"log.allow_sample"},
    {"log.access"},
    {"http.max_connections"},
    {"http.max_connections_per_ip"},
    {"store.type: redis", "write memory"},
    {"store.type: postgres", "write memory"},
    {"store.type: none", "write memory"},
    {"store.state_file"},
    {"store.url"},
    {"store.url_file"},
    {"store.ca_file"},
    {"store.auth"},
    {"store.timeout"},
    {"store.on_error"},
    {"identity.jwt"},
    {"identity.headers"},
    {"identity.tenant_profiles"},
    {"identity.tenant_profiles_file"},
    {"buckets.*.algorithm"},
    {"buckets.*.burst"},
    {"buckets.*.enforce"},
    {"buckets.*.on_deny"},
    {"buckets.*.lockout"},
    {"buckets.*.count_statuses"},
    {"buckets.*.profiles"},
    {"buckets.*.exempt"},
    {"buckets.*.key: {input.X}", "write another placeholder"},
    {"groups.upstream"},
    {"groups.cost"},
    {"groups.deny_response"},
    {"groups.rate_headers"},
    {"groups.charge"},
    {"groups.cors"},
    {"groups.routes.cost"},
});

}  // namespace

std::optional<std::string> find_unbuilt(std::string_view setting) {
  for (const Unbuilt& row : unbuilt) {
    if (row.setting == setting) return concat(quote(setting), " is not built yet in this version; ", row.instead);
  }
  return std::nullopt;
}

}  // namespace throttlegate::config

#include "status.hpp"

#include "bucket_view.hpp"
#include "json_writer.hpp"
#include "throttlegate/admin/counters_query.hpp"
#include "throttlegate/config/units.hpp"

namespace throttlegate::admin {
namespace {

constexpr std::size_t most_refused_shown = 20;

void write_store(JsonWriter& json, store::Provider& stores) {
  const config::Store& settings = stores.settings();
  json.name("store").open('{').member("type", name_of(settings.type));
  json.member("degraded", stores.outages().is_degraded()).member("reason", stores.outages().reason());
  if (settings.is_shared()) json.member("on_error", name_of(settings.on_error));
  if (const store::MemoryTable* table = stores.table()) {
    json.member("keys", table->size()).member("max_keys", settings.max_keys).member("evictions", table->evictions());
  }
  json.close();
}

void write_upstreams(JsonWriter& json, const Gateway& gateway) {
  json.name("upstreams").open('[');
  for (const auto& backend : gateway.backends) {
    for (const auto& [server, is_up] : backend->health()) {
      json.open('{').member("name", backend->settings().name).member("server", server).member("up", is_up).close();
    }
  }
  json.close();
}

void write_bucket(JsonWriter& json, const BucketView& bucket, const History::Counts& total,
                  const std::deque<History::Counts>& steps) {
  json.open('{').member("name", bucket.name).member("enforce", bucket.enforce).name("limits").open('[');
  for (const BucketView::Limits& limits : bucket.limits) {
    if (!limits.profile.empty()) continue;
    for (const limit::Rate& rate : limits.rule->rates) json.value(config::describe_rate(rate));
  }
  json.close();
  for (std::size_t outcome = 0; outcome < total.size(); ++outcome) {
    json.name(telemetry::decision_names[outcome]).open('{').member("total", total[outcome]).name("steps").open('[');
    for (const History::Counts& step : steps) json.value(step[outcome]);
    json.close().close();
  }
  json.close();
}

void write_most_refused(JsonWriter& json, const telemetry::Metrics& metrics) {
  json.name("most_refused").open('[');
  for (const telemetry::RefusedKey& entry : metrics.most_refused(most_refused_shown)) {
    json.open('{').member("bucket", entry.bucket).member("key", entry.key).member("refusals", entry.refusals);
    // A key need not be UTF-8, so a client could not make this from the text above.
    if (!entry.is_cut) json.member("query", counters_query(entry.bucket, entry.key));
    json.close();
  }
  json.close();
}

void write_texts(JsonWriter& json, std::string_view name, const std::vector<std::string>& texts) {
  json.name(name).open('[');
  for (const std::string& text : texts) json.value(text);
  json.close();
}

void write_chain(JsonWriter& json, std::string_view name, const policy::Chain& chain) {
  json.name(name).open('[');
  if (chain.share_headers) json.value("public.share-headers");
  for (const policy::Throttle& throttle : chain.throttles) json.value(throttle.text);
  json.close();
}

}  // namespace

void answer_status(const Gateway& gateway, const History& history, bool is_ready, http::Reply& reply) {
  telemetry::Totals totals = gateway.metrics.totals();
  JsonWriter json(reply);
  json.open('{').member("version", gateway.version).member("ready", is_ready);
  json.member("connections", totals.connections_opened - totals.connections_closed);
  json.name("config").open('{').member("reloads", gateway.metrics.reloads_accepted);
  json.member("rejected", !gateway.metrics.last_reload_accepted).close();
  write_store(json, gateway.stores);
  write_upstreams(json, gateway);
  json.member("step_s", History::step.count()).member("max_steps", History::length).name("buckets").open('[');
  for (const BucketView& bucket : view_buckets(gateway.config->rules)) {
    const std::string name(bucket.name);
    write_bucket(json, bucket, totals.buckets[name], history.of(name));
  }
  write_most_refused(json.close(), gateway.metrics);
  json.close();
}

void answer_route_table(const policy::Rules& rules, http::Reply& reply) {
  JsonWriter json(reply);
  json.open('{').name("routes").open('[');
  for (const policy::Route& route : rules.router.routes()) {
    json.open('{').member("group", route.group->name);
    write_texts(json, "methods", route.methods);
    write_texts(json, "hosts", route.group->hosts);
    json.member("path", route.path.text()).member("is_prefix", route.is_prefix).member("cost", route.cost);
    write_chain(json, "middleware", route.chain);
    json.close();
  }
  write_chain(json.close(), "unmatched", rules.unmatched);
  json.close();
}

}  // namespace throttlegate::admin

#include "events.hpp"

namespace throttlegate::proxy {
namespace {

using telemetry::Level;

std::string peer_text(const base::Peer& peer) { return peer.is_unix ? "unix" : peer.address.text(); }

std::string_view client_ip_text(Workspace& space) {
  space.scratch.clear();
  space.plan.client().address.append_to(space.scratch);
  return space.scratch;
}

void warn_of_stranger(Shared& shared, const policy::ClientRules& rules, const base::Peer& peer) {
  if (shared.warned_of_stranger.load(std::memory_order_relaxed) || shared.warned_of_stranger.exchange(true)) return;
  shared.log.write(Level::warn, "client_ip.ignored",
                   {{"peer", peer_text(peer)},
                    {"header", rules.header},
                    {"message",
                     "this peer is not in http.trusted_proxies, so the header is ignored; if it is your proxy, list it "
                     "there, or all its clients share one budget"}});
}

void log_decision(telemetry::Log& log, Level level, std::string_view event, const policy::Decision& decision,
                  Workspace& space) {
  if (!log.enabled(level)) return;
  const std::string_view bucket = decision.bucket->rule.bucket;
  const std::string_view client_ip = client_ip_text(space);
  log.write(level, event,
            {{"bucket", bucket},
             {"key", decision.key},
             {"limit", decision.limit},
             {"window_s", decision.window_s},
             {"count", decision.count},
             {"client_ip", client_ip},
             {"route", decision.route},
             {"enforced", decision.bucket->enforce}});
  if (!decision.starts_lockout) return;
  log.write(level, "ratelimit.lockout",
            {{"bucket", bucket},
             {"key", decision.key},
             {"until", decision.locked_until_s},
             {"client_ip", client_ip},
             {"route", decision.route},
             {"enforced", decision.bucket->enforce}});
}

constexpr telemetry::Decision counted_as(policy::Decision::Kind kind) noexcept {
  switch (kind) {
    case policy::Decision::Kind::allowed: return telemetry::Decision::allowed;
    case policy::Decision::Kind::denied: return telemetry::Decision::denied;
    case policy::Decision::Kind::shadow_denied: return telemetry::Decision::shadow_denied;
    case policy::Decision::Kind::degraded: break;
  }
  return telemetry::Decision::degraded;
}

/// Picks requests at even intervals, so that the share is exact.
bool is_sampled(double& credit, double share) noexcept {
  credit += share;
  if (credit < 1) return false;
  credit -= 1;
  return true;
}

}  // namespace

void report_admission(Context& context, const Generation& generation, Workspace& space,
                      std::span<const policy::Decision> decisions) {
  const config::Config& config = generation.config();
  const policy::Client& client = space.plan.client();
  if (client.ignored_header) warn_of_stranger(context.shared, config.rules.client, client.peer);

  const bool logs_allowed = !decisions.empty() && is_sampled(context.allow_sample_credit, config.log.allow_sample);
  for (const policy::Decision& decision : decisions) {
    const telemetry::Decision kind = counted_as(decision.kind);
    auto& counts = *generation.decisions[decision.bucket->index.value_or(generation.decisions.size() - 1)];
    counts[static_cast<std::size_t>(kind)].add();
    if (kind == telemetry::Decision::denied || kind == telemetry::Decision::shadow_denied) {
      context.metrics.count_refusal(decision.bucket->rule.bucket, decision.key);
      log_decision(context.shared.log, Level::warn, "ratelimit.deny", decision, space);
    } else if (kind == telemetry::Decision::allowed && logs_allowed) {
      log_decision(context.shared.log, Level::info, "ratelimit.allow", decision, space);
    }
  }
}

void report_access(Context& context, const Generation& generation, Workspace& space, unsigned status,
                   std::chrono::steady_clock::duration duration) {
  const http::RequestHead& request = space.request;
  const auto microseconds = std::chrono::duration_cast<std::chrono::microseconds>(duration).count();
  context.shared.log.write_unless_off(Level::info, "access",
                                      {{"client_ip", client_ip_text(space)},
                                       {"method", request.method},
                                       {"host", request.host.empty() ? request.authority : request.host},
                                       {"path", generation.redactor->redact(request.path, space.plan.first_route())},
                                       {"status", status},
                                       {"duration_ms", static_cast<double>(microseconds) / 1000}});
}

void report_refused_connection(Context& context, std::string_view event, const base::Peer& peer,
                               std::string_view reason) {
  context.metrics.connections_refused.add();
  if (!context.shared.refusal_warning.is_due(net::now())) return;
  context.shared.log.write(Level::warn, event, {{"peer", peer_text(peer)}, {"reason", reason}});
}

}  // namespace throttlegate::proxy

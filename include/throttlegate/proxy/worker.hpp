#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "throttlegate/config/config.hpp"
#include "throttlegate/net/descriptor.hpp"
#include "throttlegate/net/loop.hpp"
#include "throttlegate/net/tls.hpp"
#include "throttlegate/policy/token_proofs.hpp"
#include "throttlegate/proxy/census.hpp"
#include "throttlegate/store/provider.hpp"
#include "throttlegate/telemetry/log.hpp"
#include "throttlegate/telemetry/metrics.hpp"
#include "throttlegate/telemetry/rare.hpp"
#include "throttlegate/upstream/backend.hpp"

namespace throttlegate::proxy {

/// What all workers share for as long as the process runs.
struct Shared {
  Shared(telemetry::Log& event_log, store::Provider& provider) : log(event_log), stores(provider) {}

  telemetry::Log& log;
  store::Provider& stores;
  policy::TokenProofs proofs;
  telemetry::Metrics metrics;
  Census census;
  telemetry::Rare refusal_warning;
  std::atomic<bool> warned_of_stranger = false;
  std::atomic<bool> unknown_key_seen = false;  ///< A JWT named a key that the JWKS may have by now.
};

/// What a listener's connections start with.
struct Entrance {
  std::optional<net::TlsContext> tls;
  bool proxy_protocol = false;
};

/// A config, and what was opened for it.
struct Snapshot {
  std::shared_ptr<const config::Config> config;
  std::vector<std::shared_ptr<upstream::Backend>> backends;  ///< One for each of the config's upstreams.
  std::vector<Entrance> entrances;                           ///< One for each listener that is open.
  std::size_t max_connections = 0;
};

struct ListeningSocket {
  net::Descriptor socket;
  bool inherited = false;
};

/// A thread that serves connections from its own sockets. Its functions may be called from any thread.
class Worker {
 public:
  /// `sockets` has one for each listener.
  Worker(Shared& shared, Snapshot snapshot, std::vector<ListeningSocket> sockets);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Drops the connections that are left, and waits for the thread.
  ~Worker();

  void start_accepting();

  /// New requests use `snapshot`. Calls `done`, on the worker's thread, once they do.
  void reload(Snapshot snapshot, std::function<void()> done);

  /// Calls `done` on the worker's thread, which shows that it is not stuck.
  void ping(std::function<void()> done);

  /// Stops accepting and closes idle connections. Calls `done`, on the worker's thread, when none is left.
  void drain(std::function<void()> done);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace throttlegate::proxy

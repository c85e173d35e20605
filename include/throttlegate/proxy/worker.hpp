#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "throttlegate/config/config.hpp"
#include "throttlegate/net/descriptor.hpp"
#include "throttlegate/net/loop.hpp"
#include "throttlegate/policy/token_proofs.hpp"
#include "throttlegate/store/store.hpp"
#include "throttlegate/telemetry/log.hpp"
#include "throttlegate/upstream/backend.hpp"

namespace throttlegate::proxy {

/// What all workers share for as long as the process runs.
struct Shared {
  explicit Shared(telemetry::Log& event_log) : log(event_log) {}

  telemetry::Log& log;
  policy::TokenProofs proofs;
  std::atomic<bool> warned_of_stranger = false;
};

/// A config, and what was opened for it.
struct Snapshot {
  std::shared_ptr<const config::Config> config;
  std::vector<std::shared_ptr<upstream::Backend>> backends;  ///< One for each of the config's upstreams.
};

/// A thread that serves connections from its own sockets. Its functions may be called from any thread.
class Worker {
 public:
  using OpenStore = std::function<std::unique_ptr<store::Store>(net::Loop&)>;

  /// Starts serving `sockets`, one for each listener.
  Worker(Shared& shared, const OpenStore& open_store, Snapshot snapshot, std::vector<net::Descriptor> sockets);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  /// Drops the connections that are left, and waits for the thread.
  ~Worker();

  /// Stops accepting and closes idle connections. Calls `done`, on the worker's thread, when none is left.
  void drain(std::function<void()> done);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace throttlegate::proxy

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "throttlegate/admin/routes.hpp"
#include "throttlegate/config/load.hpp"
#include "throttlegate/net/signals.hpp"
#include "throttlegate/net/small_server.hpp"
#include "throttlegate/proxy/worker.hpp"
#include "throttlegate/store/memory.hpp"

namespace throttlegate::app {

/// The running gateway. Its own thread handles signals and the admin routes; the workers serve the clients.
class Daemon {
 public:
  /// Starts serving, or throws with a message for the operator.
  Daemon(const config::Loaded& loaded, net::Descriptor demo_socket);

  /// Returns after the drain that SIGTERM or SIGINT starts.
  void run() { control_.run(); }

 private:
  void start_workers();
  void start_admin();
  void on_signal(int number);
  net::Task<> drain();

  std::shared_ptr<const config::Config> config_;
  telemetry::Log log_;
  net::Loop control_;
  net::Signals signals_;
  store::MemoryTable table_;
  proxy::Shared shared_;
  admin::Routes admin_routes_;
  std::optional<net::SmallServer> admin_server_;
  std::optional<net::SmallServer> demo_server_;
  std::vector<std::unique_ptr<proxy::Worker>> workers_;
  std::size_t workers_drained_ = 0;
  bool stopping_ = false;
};

}  // namespace throttlegate::app

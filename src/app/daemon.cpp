#include "daemon.hpp"

#include <unistd.h>

#include <csignal>
#include <stdexcept>

#include "demo_app.hpp"
#include "machine.hpp"

namespace throttlegate::app {
namespace {

using telemetry::Level;

constexpr std::size_t max_admin_connections = 128;
constexpr std::size_t max_demo_connections = 4096;

net::Listening listen_or_throw(const base::Endpoint& address, std::size_t threads) {
  auto listening = net::listen(address, threads);
  if (!listening) throw std::runtime_error(listening.error().message);
  return *std::move(listening);
}

}  // namespace

Daemon::Daemon(const config::Loaded& loaded, net::Descriptor demo_socket)
    : config_(loaded.config),
      log_(STDERR_FILENO, config_->log.level, config_->log.format),
      control_([this](std::string_view what) {
        log_.write(Level::error, "internal.error", {{"error", what}});
      }),
      signals_(control_, {SIGTERM, SIGINT}, [this](int number) { on_signal(number); }),
      table_(config_->store.max_keys),
      shared_(log_) {
  raise_descriptor_limit();
  for (const std::string& warning : loaded.warnings) log_.write(Level::warn, "config.warning", {{"message", warning}});
  log_.write(Level::warn, "store.per_instance",
             {{"message", "counts are per instance: each gateway has its own budget in its own memory"}});
  if (demo_socket) demo_server_.emplace(control_, std::move(demo_socket), max_demo_connections, echo);
  start_admin();
  start_workers();
  admin_routes_.set_ready(true);
}

void Daemon::start_admin() {
  if (!config_->admin.listen) return;
  net::Listening listening = listen_or_throw(*config_->admin.listen, 1);
  admin_server_.emplace(control_, std::move(listening.sockets.front()), max_admin_connections,
                        [this](const auto& request, auto& reply) { return admin_routes_.answer(request, reply); });
  log_.write(Level::info, "admin.listening", {{"address", listening.address.text()}});
}

void Daemon::start_workers() {
  const unsigned count = config_->workers != 0 ? config_->workers : usable_cpus();
  std::vector<net::Listening> listeners;
  for (const config::Listener& listener : config_->listeners)
    listeners.push_back(listen_or_throw(listener.address, count));

  proxy::Snapshot snapshot{config_};
  for (const config::Upstream& upstream : config_->upstreams) {
    snapshot.backends.push_back(upstream::Backend::open(upstream, control_, log_));
  }
  const auto open_store = [this](net::Loop& /*loop*/) { return std::make_unique<store::MemoryStore>(table_); };
  for (unsigned worker = 0; worker < count; ++worker) {
    std::vector<net::Descriptor> sockets;
    sockets.reserve(listeners.size());
    for (net::Listening& listening : listeners) sockets.push_back(std::move(listening.sockets[worker]));
    workers_.push_back(std::make_unique<proxy::Worker>(shared_, open_store, snapshot, std::move(sockets)));
  }
  for (const net::Listening& listening : listeners) {
    log_.write(Level::info, "listening", {{"address", listening.address.text()}, {"workers", count}});
  }
}

void Daemon::on_signal(int /*number*/) {
  // A second signal is an operator who will not wait.
  if (std::exchange(stopping_, true)) return control_.stop();
  control_.spawn(drain());
}

net::Task<> Daemon::drain() {
  const config::Timeouts timeouts = config_->http.timeouts;
  admin_routes_.set_ready(false);
  log_.write(Level::info, "draining");
  co_await net::sleep_for(control_, timeouts.shutdown_delay);

  for (const auto& worker : workers_) {
    worker->drain([this] {
      control_.post([this] {
        if (++workers_drained_ == workers_.size()) control_.stop();
      });
    });
  }
  co_await net::sleep_for(control_, timeouts.drain);
  log_.write(Level::warn, "drain.timeout", {{"message", "closing the connections that are still open"}});
  control_.stop();
}

}  // namespace throttlegate::app

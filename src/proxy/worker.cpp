#include "throttlegate/proxy/worker.hpp"

#include <boost/intrusive/list.hpp>
#include <thread>

#include "connection.hpp"
#include "throttlegate/net/acceptor.hpp"

namespace throttlegate::proxy {

struct Worker::Impl {
  struct Door {
    std::unique_ptr<net::Acceptor> acceptor;
    bool inherited = false;
  };

  explicit Impl(Shared& shared)
      : loop([&shared](std::string_view what) {
          shared.log.write(telemetry::Level::error, "internal.error", {{"error", what}});
        }),
        context{.shared = shared, .loop = loop, .metrics = shared.metrics.add_worker()} {}

  void use(Snapshot snapshot) {
    auto generation = std::make_shared<Generation>(Generation{std::move(snapshot)});
    for (const auto& backend : generation->snapshot.backends) {
      generation->pools.push_back(pool_for(backend));
    }
    for (const auto& bucket : generation->config().rules.buckets) {
      generation->decisions.push_back(context.metrics.bucket(bucket->rule.bucket));
    }
    generation->decisions.push_back(context.metrics.bucket(std::string(policy::inline_bucket_name)));
    if (generation->config().log.access) {
      generation->redactor = std::make_unique<policy::PathRedactor>(generation->config().rules.router);
    }
    context.generation = std::move(generation);
    context.metrics.forget_unused_buckets();
  }

  /// An upstream that a reload leaves alone keeps its connections.
  std::shared_ptr<upstream::Pool> pool_for(const std::shared_ptr<upstream::Backend>& backend) {
    if (context.generation) {
      for (const auto& pool : context.generation->pools) {
        if (pool->backend() == backend) return pool;
      }
    }
    return std::make_shared<upstream::Pool>(loop, backend);
  }

  void add_door(ListeningSocket listening) {
    auto on_connection = [this, entrance = doors.size()](net::Descriptor connection, const base::Peer& peer) {
      loop.spawn(serve(std::move(connection), peer, entrance));
    };
    auto on_trouble = [this](int error_number) {
      if (!accept_warning.is_due(net::now())) return;
      context.shared.log.write(telemetry::Level::error, "accept.failed", {{"error", net::error_text(error_number)}});
    };
    doors.push_back({std::make_unique<net::Acceptor>(loop, std::move(listening.socket), on_connection, on_trouble),
                     listening.inherited});
  }

  net::Task<> serve(net::Descriptor socket, base::Peer peer, std::size_t entrance) {
    Connection connection(context, std::move(socket), peer);
    connections.push_back(connection);
    co_await connection.serve(entrance);
    if (context.draining) drain_waker.wake_soon();
  }

  net::Task<> drain(std::function<void()> done) {
    context.draining = true;
    for (const Door& door : doors) {
      if (!door.inherited) door.acceptor->accept_backlog();
      door.acceptor->close();
    }
    for (Connection& connection : connections) connection.nudge();
    while (!connections.empty()) co_await drain_waker.wait_until(net::now());
    done();
  }

  net::Loop loop;
  Context context;
  net::Waker drain_waker{loop};
  std::vector<Door> doors;
  telemetry::Rare accept_warning;
  boost::intrusive::list<Connection, boost::intrusive::constant_time_size<false>> connections;
  std::thread thread;
};

Worker::Worker(Shared& shared, Snapshot snapshot, std::vector<ListeningSocket> sockets)
    : impl_(std::make_unique<Impl>(shared)) {
  impl_->context.counts = shared.stores.open(impl_->loop);
  impl_->use(std::move(snapshot));
  for (ListeningSocket& socket : sockets) impl_->add_door(std::move(socket));
  impl_->thread = std::thread([impl = impl_.get()] { impl->loop.run(); });
}

Worker::~Worker() {
  impl_->loop.stop();
  impl_->thread.join();
}

void Worker::start_accepting() {
  impl_->loop.post([impl = impl_.get()] {
    for (const Impl::Door& door : impl->doors) impl->loop.spawn(door.acceptor->run());
  });
}

void Worker::reload(Snapshot snapshot, std::function<void()> done) {
  impl_->loop.post([impl = impl_.get(), snapshot = std::move(snapshot), done = std::move(done)] {
    impl->use(snapshot);
    done();
  });
}

void Worker::ping(std::function<void()> done) { impl_->loop.post(std::move(done)); }

void Worker::drain(std::function<void()> done) {
  impl_->loop.post([impl = impl_.get(), done = std::move(done)] { impl->loop.spawn(impl->drain(done)); });
}

}  // namespace throttlegate::proxy

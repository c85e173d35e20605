#include "throttlegate/proxy/worker.hpp"

#include <boost/intrusive/list.hpp>
#include <list>
#include <thread>

#include "connection.hpp"
#include "throttlegate/net/listener.hpp"

namespace throttlegate::proxy {

struct Worker::Impl {
  explicit Impl(Shared& shared)
      : loop([&shared](std::string_view what) {
          shared.log.write(telemetry::Level::error, "internal.error", {{"error", what}});
        }),
        context{.shared = shared, .loop = loop} {}

  void use(Snapshot snapshot) {
    auto generation = std::make_shared<Generation>(Generation{std::move(snapshot)});
    for (const auto& backend : generation->snapshot.backends) {
      generation->pools.push_back(std::make_shared<upstream::Pool>(loop, backend));
    }
    context.generation = std::move(generation);
  }

  void accept_from(net::Descriptor socket) {
    auto on_connection = [this](net::Descriptor connection, const base::Peer& peer) {
      loop.spawn(serve(std::move(connection), peer));
    };
    auto on_trouble = [this](int error_number) {
      context.shared.log.write(telemetry::Level::error, "accept.failed", {{"error", net::error_text(error_number)}});
    };
    loop.spawn(acceptors.emplace_back(loop, std::move(socket), on_connection, on_trouble).run());
  }

  net::Task<> serve(net::Descriptor socket, base::Peer peer) {
    Connection connection(context, std::move(socket), peer);
    connections.push_back(connection);
    co_await connection.serve();
    if (context.draining) drain_waker.wake_soon();
  }

  net::Task<> drain(std::function<void()> done) {
    context.draining = true;
    for (net::Acceptor& acceptor : acceptors) acceptor.close();
    for (Connection& connection : connections) connection.nudge();
    while (!connections.empty()) co_await drain_waker.wait_until(net::now());
    done();
  }

  net::Loop loop;
  Context context;
  net::Waker drain_waker{loop};
  std::list<net::Acceptor> acceptors;
  boost::intrusive::list<Connection, boost::intrusive::constant_time_size<false>> connections;
  std::thread thread;
};

Worker::Worker(Shared& shared, const OpenStore& open_store, Snapshot snapshot, std::vector<net::Descriptor> sockets)
    : impl_(std::make_unique<Impl>(shared)) {
  impl_->context.store = open_store(impl_->loop);
  impl_->use(std::move(snapshot));
  impl_->thread = std::thread([impl = impl_.get(), sockets = std::move(sockets)]() mutable {
    for (net::Descriptor& socket : sockets) impl->accept_from(std::move(socket));
    impl->loop.run();
  });
}

Worker::~Worker() {
  impl_->loop.stop();
  impl_->thread.join();
}

void Worker::drain(std::function<void()> done) {
  impl_->loop.post([impl = impl_.get(), done = std::move(done)] { impl->loop.spawn(impl->drain(done)); });
}

}  // namespace throttlegate::proxy

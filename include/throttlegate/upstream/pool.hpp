#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "throttlegate/net/connect.hpp"
#include "throttlegate/upstream/backend.hpp"

namespace throttlegate::upstream {

/// A connection to the app, or why there is none.
struct Link {
  std::unique_ptr<net::Stream> stream;
  net::Connected::Fault fault = net::Connected::Fault::none;
  const Target* target = nullptr;  ///< Only to find its place in the pool again.
  std::uint64_t version = 0;       ///< Of the backend, since a later target may have the same place in memory.
  bool reused = false;
};

enum class Reuse : std::uint8_t {
  any,       ///< The request can be sent again if the connection turns out dead.
  verified,  ///< It cannot, so the kernel is asked first.
  none,
};

/// One worker's connections to one upstream, taken in turn from the servers that are up.
class Pool {
 public:
  Pool(net::Loop& loop, std::shared_ptr<Backend> backend);

  net::Task<Link> acquire(net::Waker& waker, Reuse reuse, base::Duration connect_timeout);

  /// Takes back a connection that is between messages.
  void release(Link link);

  [[nodiscard]] const std::shared_ptr<Backend>& backend() const noexcept { return backend_; }

 private:
  struct Idle {
    std::unique_ptr<net::Stream> stream;
    net::Instant since;
  };

  struct Lane {
    std::shared_ptr<Target> target;
    std::vector<Idle> idle;  ///< The most recently used is last.
  };

  void follow_backend();
  Lane* choose(const Targets& failed);
  static std::unique_ptr<net::Stream> take_idle(Lane& lane, Reuse reuse);
  net::Task<> discard_dead_connections();

  std::shared_ptr<Backend> backend_;
  net::Waker waker_;
  std::vector<Lane> lanes_;
  std::uint64_t version_ = 0;
  std::size_t next_lane_ = 0;
  net::Task<> reaper_;
};

}  // namespace throttlegate::upstream

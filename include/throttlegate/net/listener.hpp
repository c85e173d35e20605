#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "throttlegate/base/address.hpp"
#include "throttlegate/base/result.hpp"
#include "throttlegate/net/descriptor.hpp"
#include "throttlegate/net/watch.hpp"

namespace throttlegate::net {

/// The listening sockets of one address.
struct Listening {
  base::Endpoint address;           ///< With the real port, where 0 was asked for.
  std::vector<Descriptor> sockets;  ///< One for each thread that accepts.
};

[[nodiscard]] base::Result<Listening> listen(const base::Endpoint& address, std::size_t threads);

/// Accepts connections until it is closed.
class Acceptor {
 public:
  using OnConnection = std::function<void(Descriptor, const base::Peer&)>;

  /// Hears the errno when accepting starts to fail, as it does when descriptors run out.
  using OnTrouble = std::function<void(int error_number)>;

  Acceptor(Loop& loop, Descriptor socket, OnConnection on_connection, OnTrouble on_trouble = {});

  Task<> run();

  /// Stops listening, after taking the connections that the kernel has already accepted.
  void close();

 private:
  /// The errno, or 0.
  int accept_one();

  Waker waker_;
  Descriptor socket_;
  Watch watch_;
  OnConnection on_connection_;
  OnTrouble on_trouble_;
};

}  // namespace throttlegate::net

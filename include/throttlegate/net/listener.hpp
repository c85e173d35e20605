#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "throttlegate/base/address.hpp"
#include "throttlegate/base/result.hpp"
#include "throttlegate/net/descriptor.hpp"

namespace throttlegate::net {

/// The listening sockets of one address.
struct Listening {
  base::Endpoint address;           ///< With the real port, where 0 was asked for.
  std::vector<Descriptor> sockets;  ///< One for each thread that accepts.
  std::shared_ptr<void> file;       ///< Removes a Unix socket's file if it goes after the sockets.
  bool inherited = false;           ///< The service manager holds the socket, and hands it to the next process.
};

struct ListenOptions {
  std::size_t threads = 1;
  unsigned mode = 0666;    ///< Of a Unix socket's file.
  bool ipv6_only = false;  ///< Another listener has this port's IPv4.
};

[[nodiscard]] base::Result<Listening> listen(const base::Endpoint& address, const ListenOptions& options = {});

/// Takes over a socket that is already listening.
[[nodiscard]] base::Result<Listening> adopt(Descriptor socket, std::size_t threads);

}  // namespace throttlegate::net

#pragma once

#include <sys/socket.h>

#include <optional>

#include "throttlegate/base/address.hpp"

namespace throttlegate::net {

/// An address as the kernel takes it.
struct SocketAddress {
  sockaddr_storage storage;
  socklen_t size = sizeof storage;

  /// Empty if the host is a name, or the path too long for a Unix socket.
  [[nodiscard]] static std::optional<SocketAddress> from(const base::Endpoint& endpoint);
  [[nodiscard]] static SocketAddress of_socket(int descriptor);

  [[nodiscard]] int family() const noexcept { return storage.ss_family; }
  [[nodiscard]] sockaddr* raw() noexcept { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] const sockaddr* raw() const noexcept { return reinterpret_cast<const sockaddr*>(&storage); }

  [[nodiscard]] base::Peer peer() const noexcept;
  [[nodiscard]] base::Endpoint endpoint() const;

  friend bool operator==(const SocketAddress& a, const SocketAddress& b) { return a.endpoint() == b.endpoint(); }
};

}  // namespace throttlegate::net

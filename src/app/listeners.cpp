#include "listeners.hpp"

#include <algorithm>
#include <filesystem>

#include "throttlegate/net/socket_address.hpp"

namespace throttlegate::app {
namespace {

bool is_wildcard(const base::Endpoint& address) { return address.host == "::" || address.host == "0.0.0.0"; }

bool is_same(const base::Endpoint& a, const base::Endpoint& b) {
  if (a.is_unix() || b.is_unix()) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(a.unix_path, ignored) ==
           std::filesystem::weakly_canonical(b.unix_path, ignored);
  }
  return a.port == b.port && base::Address::parse(a.host) == base::Address::parse(b.host);
}

/// `ListenStream=80` makes an IPv6 socket that serves IPv4 too, so either wildcard stands for the other.
bool is_alike(const base::Endpoint& a, const base::Endpoint& b) {
  return a.port == b.port && is_wildcard(a) && is_wildcard(b);
}

net::Listening open_one(const base::Endpoint& address, const net::ListenOptions& options,
                        std::vector<net::Descriptor>& inherited) {
  for (const auto matches : {is_same, is_alike}) {
    for (net::Descriptor& socket : inherited) {
      if (!socket || !matches(net::SocketAddress::of_socket(socket.get()).endpoint(), address)) continue;
      return net::adopt(std::exchange(socket, {}), options.threads).value_or_throw();
    }
  }
  return net::listen(address, options).value_or_throw();
}

}  // namespace

Listeners open_listeners(const config::Config& config, unsigned workers, std::vector<net::Descriptor> inherited) {
  Listeners listeners;
  for (const config::Listener& listener : config.listeners) {
    const bool ipv4_is_taken = std::any_of(config.listeners.begin(), config.listeners.end(), [&](const auto& other) {
      const auto address = base::Address::parse(other.address.host);
      return other.address.port == listener.address.port && other.address.port != 0 && address && address->is_v4();
    });
    listeners.gateway.push_back(
        open_one(listener.address, {.threads = workers, .mode = listener.mode, .ipv6_only = ipv4_is_taken}, inherited));
  }
  // Whoever can open the admin socket can reset counters.
  if (config.admin.listen) listeners.admin = open_one(*config.admin.listen, {.mode = 0660}, inherited);
  for (const net::Descriptor& socket : inherited) {
    if (socket) listeners.unused.push_back(net::SocketAddress::of_socket(socket.get()).endpoint());
  }
  return listeners;
}

}  // namespace throttlegate::app

#include "throttlegate/net/socket_address.hpp"

#include <netinet/in.h>
#include <sys/un.h>

#include <bit>
#include <cstring>

namespace throttlegate::net {
namespace {

template <class Native>
SocketAddress wrap(const Native& native) noexcept {
  SocketAddress address{.storage = {}, .size = sizeof native};
  std::memcpy(&address.storage, &native, sizeof native);
  return address;
}

template <class Native>
Native unwrap(const SocketAddress& address) noexcept {
  Native native;
  std::memcpy(&native, &address.storage, sizeof native);
  return native;
}

}  // namespace

std::optional<SocketAddress> SocketAddress::from(const base::Endpoint& endpoint) {
  if (endpoint.is_unix()) {
    sockaddr_un native{.sun_family = AF_UNIX};
    if (endpoint.unix_path.size() >= sizeof native.sun_path) return std::nullopt;
    endpoint.unix_path.copy(native.sun_path, sizeof native.sun_path);
    return wrap(native);
  }
  const auto address = base::Address::parse(endpoint.host);
  if (!address) return std::nullopt;
  if (address->is_v4()) {
    sockaddr_in native{.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
    std::memcpy(&native.sin_addr, &address->bytes[12], sizeof native.sin_addr);
    return wrap(native);
  }
  return wrap(sockaddr_in6{.sin6_family = AF_INET6,
                           .sin6_port = htons(endpoint.port),
                           .sin6_addr = std::bit_cast<in6_addr>(address->bytes)});
}

SocketAddress SocketAddress::of_socket(int descriptor) {
  SocketAddress address{};
  ::getsockname(descriptor, address.raw(), &address.size);
  return address;
}

base::Peer SocketAddress::peer() const noexcept {
  switch (family()) {
    case AF_INET:
      return {base::Address::from_v4(std::bit_cast<std::array<std::uint8_t, 4>>(unwrap<sockaddr_in>(*this).sin_addr))};
    case AF_INET6: return {std::bit_cast<base::Address>(unwrap<sockaddr_in6>(*this).sin6_addr)};
    default: return {.address = base::Address::from_v4({127, 0, 0, 1}), .is_unix = true};
  }
}

base::Endpoint SocketAddress::endpoint() const {
  if (family() == AF_UNIX) {
    const auto native = unwrap<sockaddr_un>(*this);
    return {.unix_path = std::string(native.sun_path, ::strnlen(native.sun_path, sizeof native.sun_path))};
  }
  const in_port_t port =
      family() == AF_INET ? unwrap<sockaddr_in>(*this).sin_port : unwrap<sockaddr_in6>(*this).sin6_port;
  return {.host = peer().address.text(), .port = ntohs(port)};
}

}  // namespace throttlegate::net

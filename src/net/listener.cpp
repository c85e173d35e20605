#include "throttlegate/net/listener.hpp"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>

#include "throttlegate/net/socket_address.hpp"

namespace throttlegate::net {
namespace {

constexpr int backlog = 4096;

/// How many connections one worker takes before those that it has get a turn.
constexpr int accepts_per_turn = 32;

void set_option(const Descriptor& socket, int level, int name, int value) noexcept {
  ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

base::Error listen_error(const base::Endpoint& address, int error_number) {
  std::string_view cure = "choose another address";
  if (error_number == EADDRINUSE) cure = "stop the program that holds it, or choose another address";
  if (error_number == EACCES && !address.is_unix()) cure = "a port under 1024 needs CAP_NET_BIND_SERVICE";
  return {fmt::format("cannot listen on {}: {}; {}", address.text(), error_text(error_number), cure)};
}

/// Sets errno if it fails.
Descriptor bound_socket(const SocketAddress& address, bool shares_port) {
  Descriptor socket(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return {};
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (shares_port) set_option(socket, SOL_SOCKET, SO_REUSEPORT, 1);
  if (address.family() == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // Accepted sockets inherit it.
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  if (::bind(socket.get(), address.raw(), address.size) != 0) return {};
  return socket;
}

/// Errors that belong to the one connection that was being accepted.
bool is_passing(int error_number) noexcept {
  return error_number == ECONNABORTED || error_number == EINTR || error_number == EPROTO ||
         error_number == EHOSTUNREACH || error_number == ENETUNREACH;
}

}  // namespace

base::Result<Listening> listen(const base::Endpoint& address, std::size_t threads) {
  base::Endpoint literal = address;
  if (literal.host == "localhost") literal.host = "127.0.0.1";
  auto native = SocketAddress::from(literal);
  if (!native) return listen_error(address, EADDRNOTAVAIL);

  // Binding alone first finds a port that is taken: SO_REUSEPORT would share it with another gateway, silently.
  Descriptor probe = bound_socket(*native, false);
  if (!probe && errno == EAFNOSUPPORT && address.host == "::") return listen({"0.0.0.0", address.port}, threads);
  if (!probe) return listen_error(address, errno);
  native = SocketAddress::of_socket(probe.get());

  Listening listening{native->endpoint()};
  for (std::size_t i = 0; i < threads; ++i) {
    Descriptor socket = threads == 1 ? std::exchange(probe, {}) : bound_socket(*native, true);
    if (!socket || ::listen(socket.get(), backlog) != 0) return listen_error(address, errno);
    listening.sockets.push_back(std::move(socket));
  }
  return listening;
}

Acceptor::Acceptor(Loop& loop, Descriptor socket, OnConnection on_connection, OnTrouble on_trouble)
    : waker_(loop),
      socket_(std::move(socket)),
      watch_(waker_, socket_.get()),
      on_connection_(std::move(on_connection)),
      on_trouble_(std::move(on_trouble)) {}

int Acceptor::accept_one() {
  SocketAddress peer;
  Descriptor connection(::accept4(socket_.get(), peer.raw(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!connection) return is_passing(errno) ? 0 : errno;
  on_connection_(std::move(connection), peer.peer());
  return 0;
}

Task<> Acceptor::run() {
  bool in_trouble = false;
  while (socket_) {
    int error_number = 0;
    for (int i = 0; i < accepts_per_turn && error_number == 0; ++i) error_number = accept_one();

    if (error_number == 0) {
      co_await waker_.yield();
    } else if (error_number == EAGAIN) {
      in_trouble = false;
      watch_.await(Direction::read);
      co_await waker_.wait_until(never);
    } else {
      // The socket stays readable, so waiting on it would spin.
      if (!std::exchange(in_trouble, true) && on_trouble_) on_trouble_(error_number);
      co_await waker_.wait_until(now());
    }
  }
}

void Acceptor::close() {
  int left = backlog;
  while (left > 0 && accept_one() == 0) --left;
  watch_.forget();
  socket_ = {};
  waker_.wake_soon();
}

}  // namespace throttlegate::net

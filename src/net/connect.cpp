#include "throttlegate/net/connect.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>

namespace throttlegate::net {
namespace {

Connected connect_failure(int error_number) {
  using Fault = Connected::Fault;
  const bool ours =
      error_number == EMFILE || error_number == ENFILE || error_number == ENOBUFS || error_number == ENOMEM;
  const Fault theirs = error_number == ETIMEDOUT ? Fault::timed_out : Fault::refused;
  return {.fault = ours ? Fault::out_of_resources : theirs, .reason = error_text(error_number)};
}

}  // namespace

Task<Connected> connect(Waker& waker, const SocketAddress& address, Instant deadline) {
  Descriptor socket(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) co_return connect_failure(errno);
  const int on = 1;
  if (address.family() != AF_UNIX) ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);

  auto stream = std::make_unique<Stream>(waker, std::move(socket));
  // Calling connect() again says how the first call has ended.
  while (::connect(stream->descriptor(), address.raw(), address.size) != 0 && errno != EISCONN) {
    const int error_number = errno;
    const bool backlog_is_full = error_number == EAGAIN && address.family() == AF_UNIX;
    if (!backlog_is_full && error_number != EINPROGRESS && error_number != EALREADY) {
      co_return connect_failure(error_number);
    }
    if (now() >= deadline) co_return connect_failure(ETIMEDOUT);
    // Nothing announces room in a Unix socket's backlog, so that waits for the next tick.
    if (!backlog_is_full) stream->watch().await(Direction::write);
    co_await waker.wait_until(backlog_is_full ? now() : deadline);
  }
  // Asio never withdraws an interest in writing, and would report it with every later wait for a read.
  stream->watch().forget();
  stream->watch().exhaust(Direction::read);
  co_return Connected{std::move(stream)};
}

}  // namespace throttlegate::net

#include "throttlegate/net/stream.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

#include "transfer.hpp"

namespace throttlegate::net {
namespace {

/// A short transfer means that the next would block, which saves the call that would say so.
Transfer account(Watch& watch, Direction direction, ssize_t result, std::size_t asked) {
  const Transfer transfer = transfer_of(watch, direction, result);
  if (transfer.state == Io::moved && transfer.bytes < asked) watch.exhaust(direction);
  return transfer;
}

}  // namespace

Transfer Stream::read(std::span<char> space) {
  if (!poll_readable()) return {Io::blocked};
  if (tls_) return read_tls(space);
  const ssize_t result = ::recv(socket_.get(), space.data(), space.size(), 0);
  if (result == 0 && was_reset_) return {Io::failed};
  return account(watch_, Direction::read, result, space.size());
}

Transfer Stream::write(std::string_view data, bool closing) {
  if (!watch_.poll(Direction::write)) return {Io::blocked};
  if (tls_) return write_tls(data);
  const int flags = MSG_NOSIGNAL | (closing ? MSG_MORE : 0);
  const ssize_t result = ::send(socket_.get(), data.data(), data.size(), flags);
  if (result < 0 && errno == ECONNRESET) was_reset_ = true;
  return account(watch_, Direction::write, result, data.size());
}

Io Stream::peek() noexcept {
  if (tls_ && has_buffered_tls()) return Io::moved;
  char byte = 0;
  const ssize_t result = ::recv(socket_.get(), &byte, 1, MSG_PEEK);
  if (result >= 0) return result > 0 ? Io::moved : Io::closed;
  return errno == EAGAIN ? Io::blocked : Io::failed;
}

bool Stream::peer_has_closed() const noexcept {
  pollfd question{.fd = socket_.get(), .events = POLLRDHUP};
  return ::poll(&question, 1, 0) > 0;
}

void Stream::end_writing() noexcept {
  if (tls_) close_tls();
  ::shutdown(socket_.get(), SHUT_WR);
}

void Stream::reset_on_close(bool reset) noexcept {
  says_goodbye_ = !reset;
  const linger at_once{.l_onoff = reset ? 1 : 0, .l_linger = 0};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

}  // namespace throttlegate::net

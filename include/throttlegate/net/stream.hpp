#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "throttlegate/net/descriptor.hpp"
#include "throttlegate/net/recycler.hpp"
#include "throttlegate/net/watch.hpp"

namespace throttlegate::net {

/// What a read or write did. After `blocked`, the stream's waker is woken when it is worth trying again.
enum class Io : std::uint8_t { moved, blocked, closed, failed };

struct Transfer {
  Io state = Io::moved;
  std::size_t bytes = 0;
};

/// A connected socket that never blocks.
class Stream : public Recycled {
 public:
  Stream(Waker& waker, Descriptor socket) noexcept : socket_(std::move(socket)), watch_(waker, socket_.get()) {}

  [[nodiscard]] Transfer read(std::span<char> space);

  /// With `closing`, the caller ends the stream right after these bytes, so they share a packet with the FIN.
  [[nodiscard]] Transfer write(std::string_view data, bool closing = false);

  /// Whether read() is worth trying. If not, the waker is woken when it is.
  [[nodiscard]] bool poll_readable() { return watch_.poll(Direction::read); }

  /// Asks the kernel, whatever the loop has heard so far, and consumes nothing.
  [[nodiscard]] Io peek() noexcept;

  /// Tells the peer that nothing more will be sent.
  void end_writing() noexcept;

  /// Makes the close a reset, which the peer cannot take for the end of a message.
  void reset_on_close() noexcept;

  [[nodiscard]] Watch& watch() noexcept { return watch_; }
  [[nodiscard]] int descriptor() const noexcept { return socket_.get(); }

 private:
  Descriptor socket_;
  Watch watch_;
};

}  // namespace throttlegate::net

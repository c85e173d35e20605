#pragma once

#include <sys/types.h>

#include <cerrno>

#include "throttlegate/net/stream.hpp"

namespace throttlegate::net {

/// Reads the result, and errno, of a system call that moves bytes.
[[nodiscard]] inline Transfer transfer_of(Watch& watch, Direction direction, ssize_t result) {
  if (result > 0) return {Io::moved, static_cast<std::size_t>(result)};
  if (result == 0) return {Io::closed};
  if (errno != EAGAIN && errno != EINTR) return {Io::failed};
  errno == EAGAIN ? watch.note_blocked(direction) : watch.await(direction);
  return {Io::blocked};
}

}  // namespace throttlegate::net

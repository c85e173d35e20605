#pragma once

#include <sys/timerfd.h>

#include <chrono>

#include "throttlegate/net/descriptor.hpp"

namespace throttlegate::net {

[[nodiscard]] inline Descriptor new_timer() noexcept {
  return Descriptor(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
}

/// It is not readable until `delay`, which is above zero, has passed.
inline void set_timer(const Descriptor& timer, std::chrono::nanoseconds delay) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(delay);
  const itimerspec setting{.it_value = {seconds.count(), (delay - seconds).count()}};
  ::timerfd_settime(timer.get(), 0, &setting, nullptr);
}

}  // namespace throttlegate::net

#pragma once

#include <chrono>
#include <cstdint>

namespace throttlegate::base {

using Duration = std::chrono::milliseconds;

/// A moment on the system clock. Limits take it as an argument and never read a clock themselves.
using Time = std::chrono::sys_time<Duration>;

[[nodiscard]] inline Time now() noexcept { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

[[nodiscard]] constexpr std::int64_t unix_seconds(Time time) noexcept {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

}  // namespace throttlegate::base

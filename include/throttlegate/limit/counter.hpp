#pragma once

#include <chrono>
#include <cstdint>

#include "throttlegate/base/time.hpp"

namespace throttlegate::limit {

/// All that is kept for one rate of one key; the algorithm gives the fields their meaning. `Counter{}` is a key that
/// was never seen. There are no default values, so that an array of working copies costs nothing to declare.
struct alignas(16) Counter {
  std::int64_t mark_ms;
  std::uint32_t count;
  std::uint32_t extra;

  friend bool operator==(const Counter&, const Counter&) = default;
};
static_assert(sizeof(Counter) == 16);

/// Threads read the clock before they lock, so a time may be this much behind a counter without the clock having
/// stepped back.
inline constexpr base::Duration clock_slack = std::chrono::seconds(2);

}  // namespace throttlegate::limit

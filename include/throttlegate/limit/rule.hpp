#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace throttlegate::limit {

inline constexpr std::size_t max_rates = 8;
inline constexpr std::uint32_t max_limit = 2'000'000'000;
inline constexpr std::uint32_t max_window_s = 366 * 86400;

/// `limit` units in `window_s` seconds.
struct Rate {
  std::uint32_t limit = 0;
  std::uint32_t window_s = 0;

  friend bool operator==(const Rate&, const Rate&) = default;
};

/// What a store must know of a bucket. A counter belongs to a bucket's name, a key and a window, never to a limit,
/// so that a new limit applies at once to the count so far.
struct Rule {
  std::string bucket;
  std::vector<Rate> rates;  ///< 1 to max_rates, with different windows; they are charged together.

  /// Inline throttles: a key has one counter whatever the window, and the first hit decides how long it lasts.
  bool any_window = false;
};

}  // namespace throttlegate::limit

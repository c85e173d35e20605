#pragma once

#include <algorithm>
#include <chrono>

#include "throttlegate/net/loop.hpp"

namespace throttlegate::store {

/// How long a worker's calls wait for a shared store. A timeout that suits one round trip is too short to connect and
/// sign in, so without a longer wait at the start, the requests that meet a restart would not be counted.
class Patience {
 public:
  Patience(net::Loop& loop, base::Duration timeout) : timeout_(timeout) {
    // From when the loop runs, since no connection is made before.
    loop.post([this] { earliest_deadline_ = net::now() + time_to_start; });
  }
  Patience(const Patience&) = delete;
  Patience& operator=(const Patience&) = delete;

  [[nodiscard]] net::Instant deadline(net::Instant asked_at) const noexcept {
    return std::max<net::Instant>(asked_at + timeout_, earliest_deadline_);
  }

 private:
  static constexpr base::Duration time_to_start = std::chrono::milliseconds(500);

  base::Duration timeout_;
  net::Instant earliest_deadline_;
};

}  // namespace throttlegate::store

#pragma once

#include "throttlegate/net/descriptor.hpp"
#include "throttlegate/net/watch.hpp"

namespace throttlegate::net {

/// Wakes a task for a deadline that cannot wait for the loop's tick.
class Alarm {
 public:
  explicit Alarm(Waker& waker);

  /// The waker is woken by the time that now() has reached `deadline`, and perhaps earlier. A later deadline than the
  /// pending one costs nothing, so this may be called before every wait.
  void ring_by(Instant deadline);

 private:
  Descriptor timer_;
  Watch watch_;
  Instant pending_ = never;
};

}  // namespace throttlegate::net

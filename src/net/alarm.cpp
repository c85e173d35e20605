#include "throttlegate/net/alarm.hpp"

#include <algorithm>

#include "timer.hpp"

namespace throttlegate::net {

Alarm::Alarm(Waker& waker) : timer_(new_timer()), watch_(waker, timer_.get()) {}

void Alarm::ring_by(Instant deadline) {
  // Without a descriptor to spare, the loop's tick has to do.
  if (!timer_ || deadline == never) return;
  if (watch_.poll(Direction::read)) pending_ = never;
  if (deadline >= pending_) return;
  pending_ = deadline;
  set_timer(timer_, std::max<Instant::duration>(deadline - now(), std::chrono::milliseconds(1)));
  watch_.note_blocked(Direction::read);
}

}  // namespace throttlegate::net

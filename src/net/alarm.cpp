#include "throttlegate/net/alarm.hpp"

#include "loop_impl.hpp"

namespace throttlegate::net {
namespace {

/// How far now() may lag behind the timer's clock.
constexpr std::chrono::milliseconds coarse_clock_lag{4};

}  // namespace

struct Alarm::State {
  Waker* waker;
  SteadyTimer timer;
  Instant pending = never;
};

Alarm::Alarm(Waker& waker)
    : state_(std::make_shared<State>(State{&waker, SteadyTimer(waker.loop().impl().context.get_executor())})) {}

Alarm::~Alarm() {
  state_->waker = nullptr;
  state_->timer.cancel();
}

void Alarm::ring_by(Instant deadline) {
  if (deadline >= state_->pending) return;
  state_->pending = deadline;
  state_->timer.expires_at(deadline + coarse_clock_lag);
  state_->timer.async_wait([state = state_](boost::system::error_code error) {
    if (error || state->waker == nullptr) return;
    state->pending = never;
    state->waker->wake();
  });
}

}  // namespace throttlegate::net

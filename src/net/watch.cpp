#include "throttlegate/net/watch.hpp"

#include "loop_impl.hpp"

namespace throttlegate::net {
namespace {

constexpr std::uint32_t hang_up_events = EPOLLRDHUP | EPOLLHUP | EPOLLERR;

/// By direction. An error needs no handling here: the next read or write reports it.
constexpr std::array<std::uint32_t, 2> ready_events{EPOLLIN | hang_up_events, EPOLLOUT | EPOLLHUP | EPOLLERR};

}  // namespace

void Watch::subscribe(Direction direction) {
  const bool is_new = is_subscribed_ == std::array{false, false};
  std::uint32_t events = ready_events[index(direction)];
  for (std::size_t i = 0; i < is_subscribed_.size(); ++i) events |= is_subscribed_[i] ? ready_events[i] : 0;
  loop_.impl().poller.subscribe(descriptor_, events, this, is_new);
  is_subscribed_[index(direction)] = true;
}

void Watch::hear(std::uint32_t events) {
  has_hung_up_ = has_hung_up_ || (events & hang_up_events) != 0;
  bool is_awaited = false;
  for (std::size_t i = 0; i < states_.size(); ++i) {
    if ((events & ready_events[i]) != 0) is_awaited |= std::exchange(states_[i], State::ready) == State::armed;
  }
  if (is_awaited) waker_->wake();
}

void Watch::forget(bool is_closing) noexcept {
  if (is_subscribed_ == std::array{false, false}) return;
  loop_.impl().poller.unsubscribe(descriptor_, *this, is_closing);
  is_subscribed_ = {};
  states_ = {};
  has_hung_up_ = false;
}

}  // namespace throttlegate::net

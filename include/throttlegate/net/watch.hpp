#pragma once

#include <array>
#include <cstdint>

#include "throttlegate/net/loop.hpp"

namespace throttlegate::net {

enum class Direction : std::uint8_t { read, write };

/// Remembers whether a descriptor is worth trying, and wakes a task when it becomes so.
/// It must be destroyed before its descriptor is closed. One that never has to wait costs no system call.
class Watch {
 public:
  Watch(Waker& waker, int descriptor) noexcept : loop_(waker.loop()), waker_(&waker), descriptor_(descriptor) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() { forget(); }

  /// Wakes this waker from now on.
  void notify(Waker& waker) noexcept { waker_ = &waker; }

  /// True if the descriptor is worth trying. Otherwise the waker is woken when it is.
  [[nodiscard]] bool poll(Direction direction) {
    const State state = states_[index(direction)];
    if (state == State::exhausted) note_blocked(direction);
    return state == State::ready;
  }

  /// Notes that another try would block, since the last one moved less than it could.
  void exhaust(Direction direction) noexcept {
    // A close that came with the last bytes is not announced again.
    if (states_[index(direction)] == State::ready && !has_hung_up_) states_[index(direction)] = State::exhausted;
  }

  /// Notes that a try has just failed with EAGAIN, and asks to be woken.
  void note_blocked(Direction direction) {
    if (!is_subscribed_[index(direction)]) subscribe(direction);
    states_[index(direction)] = State::armed;
  }

  /// Asks to be woken when the descriptor is ready, even if it already is.
  void await(Direction direction) {
    if (states_[index(direction)] != State::armed) subscribe(direction);
    states_[index(direction)] = State::armed;
  }

  /// Leaves the loop's poll set until the next wait. `is_closing` promises that the descriptor, which has no duplicate,
  /// is closed next.
  void forget(bool is_closing = false) noexcept;

 private:
  friend class Loop;

  enum class State : std::uint8_t { ready, exhausted, armed };

  static constexpr std::size_t index(Direction direction) noexcept { return static_cast<std::size_t>(direction); }
  void subscribe(Direction direction);

  /// The watch may be gone when this returns.
  void hear(std::uint32_t events);

  Loop& loop_;
  Waker* waker_;
  int descriptor_;
  std::array<State, 2> states_{};
  std::array<bool, 2> is_subscribed_{};
  bool has_hung_up_ = false;
};

}  // namespace throttlegate::net

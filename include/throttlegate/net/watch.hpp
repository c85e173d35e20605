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
    if (state == State::exhausted) arm(direction);
    return state == State::ready;
  }

  /// Notes that another try would block.
  void exhaust(Direction direction) noexcept {
    if (states_[index(direction)] == State::ready) states_[index(direction)] = State::exhausted;
  }

  /// Notes that a try did block, and asks to be woken.
  void await(Direction direction) {
    if (states_[index(direction)] != State::armed) arm(direction);
  }

  /// Leaves the loop's poll set until the next wait.
  void forget() noexcept;

 private:
  enum class State : std::uint8_t { ready, exhausted, armed };
  struct Registration;
  struct Handler;

  static constexpr std::size_t index(Direction direction) noexcept { return static_cast<std::size_t>(direction); }
  void arm(Direction direction);

  Loop& loop_;
  Waker* waker_;
  Registration* registration_ = nullptr;
  int descriptor_;
  std::array<State, 2> states_{};
};

}  // namespace throttlegate::net

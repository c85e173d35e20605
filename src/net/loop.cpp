#include "throttlegate/net/loop.hpp"

#include <cerrno>
#include <ctime>

#include "loop_impl.hpp"
#include "throttlegate/net/watch.hpp"
#include "timer.hpp"

namespace throttlegate::net {
namespace {

/// The coroutine under a spawned task. It frees itself when it ends.
struct Detached {
  struct promise_type : Loop::Impl::Root, Recycled {
    promise_type(Loop::Impl& loop, Task<>& /*task*/) noexcept { loop.tasks.push_back(*this); }

    Detached get_return_object() noexcept {
      frame = std::coroutine_handle<promise_type>::from_promise(*this);
      return {};
    }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    void unhandled_exception() noexcept { std::terminate(); }
  };
};

Detached run_detached(Loop::Impl& loop, Task<> task) {
  try {
    co_await task;
  } catch (const std::exception& failure) {
    if (!loop.on_failure) throw;
    loop.on_failure(failure.what());
  }
}

Task<> stop_after(Loop& loop, Task<> task, std::exception_ptr& failure) {
  try {
    co_await task;
  } catch (...) {
    failure = std::current_exception();
  }
  loop.stop();
}

}  // namespace

Instant now() noexcept {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return Instant(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

void Loop::Impl::schedule(Waker& waker) {
  if (!waker.is_linked()) scheduled.push_back(waker);
}

void Loop::Impl::wake_scheduled() {
  // Those that are scheduled meanwhile wait for the next turn, after the sockets have had theirs.
  List<Waker> turn;
  turn.swap(scheduled);
  while (!turn.empty()) {
    Waker& waker = turn.front();
    turn.pop_front();
    waker.wake();
  }
}

void Loop::Impl::schedule_overdue() {
  const Instant time = now();
  for (const Sleeper& sleeper : sleepers) {
    if (sleeper.deadline <= time) schedule(*sleeper.waker);
  }
  set_timer(ticker, tick);
}

void Loop::Impl::destroy_tasks() noexcept {
  while (!tasks.empty()) tasks.back().frame.destroy();
}

Loop::Loop(FailureHandler on_failure) : impl_(std::make_unique<Impl>()) {
  impl_->on_failure = std::move(on_failure);
  impl_->ticker = new_timer();
  if (!impl_->ticker) throw std::system_error(errno, std::generic_category(), "timerfd_create");
  set_timer(impl_->ticker, tick);
  impl_->poller.subscribe(impl_->ticker.get(), EPOLLIN, nullptr, true);
  impl_->poller.subscribe(impl_->mailbox->descriptor(), EPOLLIN, nullptr, true);
}

Loop::~Loop() { impl_->destroy_tasks(); }

void Loop::run() {
  Impl& loop = *impl_;
  while (!loop.mailbox->is_stopped()) {
    for (const epoll_event& event : loop.poller.wait(loop.scheduled.empty())) {
      if (Watch* watch = loop.poller.watch_of(event)) {
        watch->hear(event.events);
      } else if (Poller::descriptor_of(event) == loop.ticker.get()) {
        loop.schedule_overdue();
      } else if (Poller::descriptor_of(event) == loop.mailbox->descriptor()) {
        for (const auto& work : loop.mailbox->take_all()) work();
      }
    }
    loop.wake_scheduled();
  }
  loop.destroy_tasks();
}

void Loop::stop() { impl_->mailbox->set_stopped(true); }

void Loop::post(std::function<void()> work) { impl_->mailbox->post(std::move(work)); }

void Loop::spawn(Task<> task) { run_detached(*impl_, std::move(task)); }

void Loop::run_until_done(Task<> task) {
  std::exception_ptr failure;
  impl_->mailbox->set_stopped(false);
  spawn(stop_after(*this, std::move(task), failure));
  run();
  if (failure) std::rethrow_exception(failure);
}

Waker::Waker(Loop& loop) : loop_(loop), slot_(loop.impl().sleepers.size()) {
  loop.impl().sleepers.push_back({never, this});
}

Waker::~Waker() {
  auto& sleepers = loop_.impl().sleepers;
  sleepers[slot_] = sleepers.back();
  sleepers[slot_].waker->slot_ = slot_;
  sleepers.pop_back();
}

Waker::Sleep Waker::wait_until(Instant deadline) noexcept {
  loop_.impl().sleepers[slot_].deadline = deadline;
  return {{}, *this};
}

Waker::Sleep Waker::yield() {
  wake_soon();
  return wait_until(never);
}

void Waker::wake_soon() { loop_.impl().schedule(*this); }

void Waker::wake() {
  if (!sleeper_) return;
  loop_.impl().sleepers[slot_].deadline = never;
  std::exchange(sleeper_, {}).resume();
}

Task<> sleep_for(Loop& loop, std::chrono::milliseconds duration) {
  Waker waker(loop);
  for (const Instant end = now() + duration; now() < end;) co_await waker.wait_until(end);
}

}  // namespace throttlegate::net

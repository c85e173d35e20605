#pragma once

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/intrusive/list.hpp>
#include <vector>

#include "throttlegate/net/loop.hpp"

namespace throttlegate::net {

namespace asio = boost::asio;

using Executor = asio::io_context::executor_type;
using SteadyTimer =
    asio::basic_waitable_timer<std::chrono::steady_clock, asio::wait_traits<std::chrono::steady_clock>, Executor>;

template <class T>
using List = boost::intrusive::list<T, boost::intrusive::constant_time_size<false>>;

/// Gives Asio's operations recycled memory; its own cache holds only two blocks a thread.
template <class T>
struct RecyclingAllocator {
  using value_type = T;

  RecyclingAllocator() = default;
  template <class U>
  RecyclingAllocator(const RecyclingAllocator<U>& /*other*/) noexcept {}

  T* allocate(std::size_t count) { return static_cast<T*>(take_block(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { return_block(block, count * sizeof(T)); }

  friend bool operator==(const RecyclingAllocator&, const RecyclingAllocator&) = default;
};

struct Loop::Impl {
  struct Sleeper {
    Instant deadline;
    Waker* waker;
  };

  struct Root : ListHook {
    std::coroutine_handle<> frame;
  };

  void schedule(Waker& waker);
  void wake_scheduled();
  void start_tick();
  void destroy_tasks() noexcept;

  FailureHandler on_failure;

  // Sockets and timers stay on the loop's thread, so only the queue that post() feeds needs a lock.
  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  SteadyTimer ticker{context.get_executor()};

  std::vector<Sleeper> sleepers;  ///< Side by side, so that a tick reads thousands in microseconds.
  List<Waker> scheduled;
  List<Root> tasks;
};

}  // namespace throttlegate::net

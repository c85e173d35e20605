#pragma once

#include <boost/intrusive/list.hpp>
#include <memory>
#include <vector>

#include "mailbox.hpp"
#include "poller.hpp"
#include "throttlegate/net/loop.hpp"

namespace throttlegate::net {

template <class T>
using List = boost::intrusive::list<T, boost::intrusive::constant_time_size<false>>;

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
  void schedule_overdue();
  void destroy_tasks() noexcept;

  FailureHandler on_failure;
  Poller poller;
  Descriptor ticker;
  std::shared_ptr<Mailbox> mailbox = std::make_shared<Mailbox>();  ///< Other threads may outlive the loop.

  std::vector<Sleeper> sleepers;  ///< Side by side, so that a tick reads thousands in microseconds.
  List<Waker> scheduled;
  List<Root> tasks;
};

}  // namespace throttlegate::net

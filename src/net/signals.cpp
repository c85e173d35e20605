#include "throttlegate/net/signals.hpp"

#include <boost/asio/basic_signal_set.hpp>
#include <boost/asio/thread_pool.hpp>

namespace throttlegate::net {

struct Signals::Impl {
  Impl(Loop& target, std::function<void(int)> handler) : loop(target), on_signal(std::move(handler)) {}

  void wait() {
    set.async_wait([this](boost::system::error_code error, int number) {
      if (error) return;
      wait();
      loop.post([handler = on_signal, number] { handler(number); });
    });
  }

  Loop& loop;
  std::function<void(int)> on_signal;
  boost::asio::thread_pool thread{1};
  boost::asio::basic_signal_set<boost::asio::thread_pool::executor_type> set{thread.get_executor()};
};

Signals::Signals(Loop& loop, std::initializer_list<int> numbers, std::function<void(int)> on_signal)
    : impl_(std::make_unique<Impl>(loop, std::move(on_signal))) {
  for (const int number : numbers) impl_->set.add(number);
  impl_->wait();
}

Signals::~Signals() {
  impl_->thread.stop();
  impl_->thread.join();
}

}  // namespace throttlegate::net

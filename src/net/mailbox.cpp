#include "mailbox.hpp"

#include <sys/eventfd.h>

#include <cerrno>

namespace throttlegate::net {

Mailbox::Mailbox() : bell_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!bell_) throw std::system_error(errno, std::generic_category(), "eventfd");
}

void Mailbox::post(std::function<void()> work) {
  {
    const std::lock_guard lock(mutex_);
    posted_.push_back(std::move(work));
  }
  ::eventfd_write(bell_.get(), 1);
}

void Mailbox::set_stopped(bool stopped) noexcept {
  stopped_.store(stopped, std::memory_order_release);
  ::eventfd_write(bell_.get(), 1);
}

std::vector<std::function<void()>> Mailbox::take_all() {
  const std::lock_guard lock(mutex_);
  return std::exchange(posted_, {});
}

}  // namespace throttlegate::net

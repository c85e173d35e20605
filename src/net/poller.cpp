#include "poller.hpp"

#include <cerrno>

namespace throttlegate::net {

Poller::Poller() : set_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!set_) throw std::system_error(errno, std::generic_category(), "epoll_create1");
}

void Poller::subscribe(int descriptor, std::uint32_t events, Watch* watch, bool is_new) {
  if (members_.size() <= static_cast<std::size_t>(descriptor)) members_.resize(descriptor + 1);
  Member& member = members_.at(descriptor);
  const std::uint32_t serial = member.serial + (is_new ? 1 : 0);
  epoll_event event{events | EPOLLET, {.u64 = std::uint64_t{serial} << 32 | static_cast<std::uint32_t>(descriptor)}};
  if (::epoll_ctl(set_.get(), is_new ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, descriptor, &event) != 0) {
    throw std::system_error(errno, std::generic_category(), "epoll_ctl");
  }
  member = {watch, serial};
}

void Poller::unsubscribe(int descriptor, const Watch& watch, bool is_closing) noexcept {
  // A library may have closed its socket first, and another watch may have the number by now.
  if (members_[descriptor].watch != &watch) return;
  members_[descriptor].watch = nullptr;
  if (!is_closing) ::epoll_ctl(set_.get(), EPOLL_CTL_DEL, descriptor, nullptr);
}

std::span<const epoll_event> Poller::wait(bool may_block) {
  const int count = ::epoll_wait(set_.get(), events_.data(), static_cast<int>(events_.size()), may_block ? -1 : 0);
  if (count < 0 && errno != EINTR) throw std::system_error(errno, std::generic_category(), "epoll_wait");
  return std::span(events_).first(count < 0 ? 0 : count);
}

}  // namespace throttlegate::net

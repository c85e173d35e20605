#pragma once

#include <sys/epoll.h>

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "throttlegate/net/descriptor.hpp"

namespace throttlegate::net {

class Watch;

/// An edge-triggered epoll set. A socket joins it once, so waiting for it again costs no system call; Asio's reactor
/// needs one for each wait, which is why it is not used here.
class Poller {
 public:
  Poller();

  /// Adds a descriptor, or changes its events. Either way, one that is ready now is reported. `watch` is null for the
  /// loop's own descriptors.
  void subscribe(int descriptor, std::uint32_t events, Watch* watch, bool is_new);

  /// Closing a descriptor takes it out of the set, which saves the call.
  void unsubscribe(int descriptor, const Watch& watch, bool is_closing) noexcept;

  [[nodiscard]] std::span<const epoll_event> wait(bool may_block);

  /// Null if the watch has gone since the event, even if its descriptor's number is in use again.
  [[nodiscard]] Watch* watch_of(const epoll_event& event) const noexcept {
    const Member& member = members_[descriptor_of(event)];
    return member.serial == event.data.u64 >> 32 ? member.watch : nullptr;
  }

  [[nodiscard]] static int descriptor_of(const epoll_event& event) noexcept {
    return static_cast<int>(event.data.u64 & 0xffffffffU);
  }

 private:
  struct Member {
    Watch* watch = nullptr;
    std::uint32_t serial = 0;
  };

  Descriptor set_;
  std::vector<Member> members_;  ///< By descriptor.
  std::array<epoll_event, 128> events_{};
};

}  // namespace throttlegate::net

#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <vector>

#include "throttlegate/net/descriptor.hpp"

namespace throttlegate::net {

/// How other threads reach a loop.
class Mailbox {
 public:
  Mailbox();

  void post(std::function<void()> work);
  void set_stopped(bool stopped) noexcept;
  [[nodiscard]] bool is_stopped() const noexcept { return stopped_.load(std::memory_order_acquire); }

  /// Becomes readable anew with each post() and set_stopped().
  [[nodiscard]] int descriptor() const noexcept { return bell_.get(); }

  [[nodiscard]] std::vector<std::function<void()>> take_all();

 private:
  Descriptor bell_;
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;
};

}  // namespace throttlegate::net

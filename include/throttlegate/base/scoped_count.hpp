#pragma once

#include <cstddef>

namespace throttlegate::base {

/// Adds one to a count for as long as it lives.
class ScopedCount {
 public:
  explicit ScopedCount(std::size_t& count) noexcept : count_(++count) {}
  ScopedCount(const ScopedCount&) = delete;
  ScopedCount& operator=(const ScopedCount&) = delete;
  ~ScopedCount() { --count_; }

 private:
  std::size_t& count_;
};

}  // namespace throttlegate::base

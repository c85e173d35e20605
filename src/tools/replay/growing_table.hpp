#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "throttlegate/store/memory.hpp"

namespace throttlegate::tools::replay {

/// The gateway's table, but only as large as its open counters need, up to `max_keys`. Most logs have few open at once,
/// and those then stay in the processor's cache.
class GrowingTable {
 public:
  explicit GrowingTable(std::size_t max_keys);

  void run(store::Action action, std::span<limit::Step> steps, base::Time now);

  [[nodiscard]] std::uint64_t evictions() const noexcept { return table_.evictions(); }

 private:
  std::size_t max_keys_;
  std::size_t room_;
  std::size_t unchecked_counters_ = 0;  ///< The most that may have been added since the table was last measured.
  store::MemoryTable table_;
};

}  // namespace throttlegate::tools::replay

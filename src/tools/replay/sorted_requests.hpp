#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "merged_logs.hpp"
#include "reorder_window.hpp"
#include "throttlegate/tools/replay.hpp"

namespace throttlegate::tools::replay {

/// The requests of all logs by time, a bounded batch at a time. It shares no cache line with the other thread's data.
class alignas(64) SortedRequests {
 public:
  using Batch = std::vector<PackedRequest>;

  /// `options` must outlive it.
  explicit SortedRequests(const Options& options);
  SortedRequests(const SortedRequests&) = delete;
  SortedRequests& operator=(const SortedRequests&) = delete;

  /// Replaces what `batch` holds; leaves it empty only at the end.
  void read(Batch& batch);

  [[nodiscard]] const MergedLogs& logs() const noexcept { return logs_; }
  [[nodiscard]] const ReorderWindow& window() const noexcept { return window_; }

 private:
  const Options& options_;
  MergedLogs logs_;
  ReorderWindow window_;
  Batch batch_;
  std::size_t batch_text_bytes_ = 0;
  std::uint64_t requests_ = 0;
};

}  // namespace throttlegate::tools::replay

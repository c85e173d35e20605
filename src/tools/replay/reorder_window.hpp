#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "packed_request.hpp"
#include "throttlegate/tools/log_line.hpp"

namespace throttlegate::tools::replay {

/// Sorts requests by time within a bounded number of lines. Those of one time keep their order.
///
/// A request that comes after its time has passed is given the present time. But a run of them from long ago is an
/// older log, as `zcat *.gz` gives: then, and only then, time goes back.
class ReorderWindow {
 public:
  using Sink = std::function<void(PackedRequest&&)>;

  static constexpr std::size_t default_lines = 65536;

  explicit ReorderWindow(Sink sink, std::size_t max_lines = default_lines)
      : sink_(std::move(sink)), max_lines_(max_lines) {}

  void add(const LoggedRequest& request);

  /// Passes on all that is held.
  void finish();

  [[nodiscard]] std::uint64_t late() const noexcept { return late_; }
  [[nodiscard]] std::uint64_t jumps_back() const noexcept { return jumps_back_; }

 private:
  void hold(const LoggedRequest& request);
  void release_earliest();
  void release_late(LoggedRequest request);
  void release_all();
  void jump_back();

  Sink sink_;
  std::size_t max_lines_;
  std::size_t text_bytes_ = 0;
  base::Time clock_;
  std::deque<PackedRequest> in_order_;  ///< Most lines, which so cost no sorting.
  std::multimap<base::Time, PackedRequest> out_of_order_;
  std::vector<LoggedRequest> from_long_ago_;  ///< The latest lines, while it is open whether time has gone back.
  std::uint64_t late_ = 0;
  std::uint64_t jumps_back_ = 0;
};

}  // namespace throttlegate::tools::replay

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>

#include "throttlegate/telemetry/metrics.hpp"

namespace throttlegate::admin {

/// Each bucket's decisions of the last minutes, so that the charts are full when the page opens.
class History {
 public:
  using Counts = telemetry::DecisionCounts<std::uint64_t>;

  static constexpr std::chrono::seconds step{2};
  static constexpr std::size_t length = 150;

  /// Called once a step.
  void record(const telemetry::Totals& totals);

  /// What each step added, oldest first.
  [[nodiscard]] const std::deque<Counts>& of(const std::string& bucket) const;

 private:
  struct Series {
    Counts total{};
    std::deque<Counts> steps;
  };

  std::map<std::string, Series> buckets_;
};

}  // namespace throttlegate::admin

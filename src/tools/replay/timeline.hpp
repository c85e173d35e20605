#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "throttlegate/tools/replay.hpp"

namespace throttlegate::tools::replay {

/// Requests and refusals in a few round periods, which grow as the time that they cover does.
class Timeline {
 public:
  static constexpr std::int64_t max_periods = 30;

  void add(std::int64_t unix_s, bool denied);

  [[nodiscard]] std::int64_t period_s() const noexcept { return period_s_; }

  /// With the empty ones between.
  [[nodiscard]] std::vector<Period> periods() const;

 private:
  void lengthen_periods();

  std::int64_t period_s_ = 1;
  std::map<std::int64_t, Period> by_start_;
};

}  // namespace throttlegate::tools::replay

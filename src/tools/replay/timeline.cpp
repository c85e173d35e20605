#include "timeline.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace throttlegate::tools::replay {

void Timeline::add(std::int64_t unix_s, bool denied) {
  Period& period = by_start_[unix_s - unix_s % period_s_];
  ++period.requests;
  if (denied) ++period.denied;
  if (period.requests > 1) return;
  while (by_start_.rbegin()->first - by_start_.begin()->first >= max_periods * period_s_) lengthen_periods();
}

void Timeline::lengthen_periods() {
  // Each is a multiple of the one before, so that periods merge whole.
  constexpr std::array<std::int64_t, 12> lengths_s{5, 10, 30, 60, 300, 600, 1800, 3600, 10800, 21600, 43200, 86400};
  const auto longer = std::upper_bound(lengths_s.begin(), lengths_s.end(), period_s_);
  period_s_ = longer != lengths_s.end() ? *longer : period_s_ * 2;
  for (const auto& [start_s, part] : std::exchange(by_start_, {})) {
    Period& period = by_start_[start_s - start_s % period_s_];
    period.requests += part.requests;
    period.denied += part.denied;
  }
}

std::vector<Period> Timeline::periods() const {
  std::vector<Period> periods;
  for (const auto& [start_s, period] : by_start_) {
    while (!periods.empty() && periods.back().start_s + period_s_ < start_s) {
      periods.push_back({periods.back().start_s + period_s_});
    }
    periods.push_back({start_s, period.requests, period.denied});
  }
  return periods;
}

}  // namespace throttlegate::tools::replay

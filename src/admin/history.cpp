#include "history.hpp"

namespace throttlegate::admin {

void History::record(const telemetry::Totals& totals) {
  std::erase_if(buckets_, [&](const auto& entry) { return !totals.buckets.contains(entry.first); });
  for (const auto& [name, total] : totals.buckets) {
    Series& series = buckets_[name];
    Counts& added = series.steps.emplace_back(total);
    for (std::size_t i = 0; i < added.size(); ++i) {
      // A bucket that was removed and put back within one step has started again from zero.
      if (total[i] >= series.total[i]) added[i] -= series.total[i];
    }
    series.total = total;
    if (series.steps.size() > length) series.steps.pop_front();
  }
}

const std::deque<History::Counts>& History::of(const std::string& bucket) const {
  static const std::deque<Counts> none;
  const auto found = buckets_.find(bucket);
  return found == buckets_.end() ? none : found->second.steps;
}

}  // namespace throttlegate::admin

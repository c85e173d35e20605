#include "key_peaks.hpp"

#include <algorithm>
#include <functional>
#include <vector>

#include "throttlegate/base/digest.hpp"

namespace throttlegate::tools::replay {

void KeyPeaks::add(const limit::Step& step) {
  const auto raise = [&step](Peaks& peaks) {
    for (std::size_t rate = 0; rate < step.rule->rates.size(); ++rate) {
      peaks[rate] = std::max(peaks[rate], step.tallies[rate].count);
    }
  };
  raise(highest_);

  // No secret goes into the hash, so that every run takes the same sample.
  const std::uint64_t hash = base::keyed_hash({0, step.key.variant}, step.key.text);
  if (!is_in_sample(hash)) return;
  raise(peaks_[hash]);
  if (peaks_.size() <= capacity_) return;
  ++halvings_;
  std::erase_if(peaks_, [this](const auto& entry) { return !is_in_sample(entry.first); });
}

std::uint32_t KeyPeaks::highest_but_one_in_1000(std::size_t rate) const {
  if (peaks_.empty()) return 0;
  std::vector<std::uint32_t> counts;
  counts.reserve(peaks_.size());
  for (const auto& [hash, peaks] : peaks_) counts.push_back(peaks[rate]);
  const auto last_admitted = counts.begin() + std::ssize(counts) / 1000;
  std::nth_element(counts.begin(), last_admitted, counts.end(), std::greater<>());
  return *last_admitted;
}

}  // namespace throttlegate::tools::replay

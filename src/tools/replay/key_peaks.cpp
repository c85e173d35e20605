#include "key_peaks.hpp"

#include <algorithm>
#include <functional>
#include <vector>

#include "throttlegate/base/digest.hpp"

namespace throttlegate::tools::replay {

void KeyPeaks::add(const limit::Step& step) {
  // No secret goes into the hash, so that every run takes the same sample.
  const std::uint64_t hash = base::keyed_hash({0, step.key.variant}, step.key.text);
  for (std::uint32_t rate = 0; rate < step.rule->rates.size(); ++rate) {
    const std::uint32_t count = step.tallies[rate].count;
    highest_[rate] = std::max(highest_[rate], count);
    if (is_in_sample(hash)) waiting_.push_back({hash, rate, count});
  }
  constexpr std::size_t max_waiting = 256;
  if (waiting_.size() >= max_waiting) flush();
}

void KeyPeaks::flush() {
  for (const Count& count : waiting_) {
    std::uint32_t& peak = peaks_[count.rate][count.hash];
    peak = std::max(peak, count.value);
  }
  waiting_.clear();

  while (peaks_.front().size() > capacity_) {
    ++halvings_;
    for (PeakByHash& peaks : peaks_) {
      boost::unordered::erase_if(peaks, [this](const auto& entry) { return !is_in_sample(entry.first); });
    }
  }
}

std::uint32_t KeyPeaks::highest_but_one_in_1000(std::size_t rate) const {
  if (peaks_[rate].empty()) return 0;
  std::vector<std::uint32_t> counts;
  counts.reserve(peaks_[rate].size());
  for (const auto& [hash, peak] : peaks_[rate]) counts.push_back(peak);
  const auto last_admitted = counts.begin() + std::ssize(counts) / 1000;
  std::nth_element(counts.begin(), last_admitted, counts.end(), std::greater<>());
  return *last_admitted;
}

}  // namespace throttlegate::tools::replay

#include "refused_keys.hpp"

#include <algorithm>

namespace throttlegate::tools::replay {

void RefusedKeys::add(std::string_view key) {
  Count& count = counts_.try_emplace(std::string(key), Count{0, most_forgotten_}).first->second;
  ++count.seen;
  ++count.at_most;
  if (counts_.size() > capacity_) forget_half();
}

void RefusedKeys::forget_half() {
  std::vector<std::uint64_t> bounds;
  bounds.reserve(counts_.size());
  for (const auto& [key, count] : counts_) bounds.push_back(count.at_most);
  const auto median = bounds.begin() + std::ssize(bounds) / 2;
  std::nth_element(bounds.begin(), median, bounds.end());
  most_forgotten_ = *median;

  // Of the keys at the median some stay, or a flood of equals would leave nothing to show.
  auto equals_to_forget = std::count(bounds.begin(), median + 1, most_forgotten_);
  std::erase_if(counts_, [&](const auto& entry) {
    const std::uint64_t bound = entry.second.at_most;
    return bound < most_forgotten_ || (bound == most_forgotten_ && equals_to_forget-- > 0);
  });
}

std::vector<RefusedKey> RefusedKeys::top(std::size_t count) const {
  std::vector<RefusedKey> keys;
  keys.reserve(counts_.size());
  for (const auto& [key, refusals] : counts_) keys.push_back({key, refusals.seen});
  const auto end = keys.begin() + static_cast<std::ptrdiff_t>(std::min(count, keys.size()));
  std::partial_sort(keys.begin(), end, keys.end(), [](const RefusedKey& a, const RefusedKey& b) {
    return a.denied != b.denied ? a.denied > b.denied : a.key < b.key;
  });
  return {keys.begin(), end};
}

}  // namespace throttlegate::tools::replay

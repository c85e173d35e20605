#include "growing_table.hpp"

#include <algorithm>

#include "throttlegate/limit/chain.hpp"

namespace throttlegate::tools::replay {

GrowingTable::GrowingTable(std::size_t max_keys)
    : max_keys_(max_keys), room_(std::min<std::size_t>(max_keys, 1024)), table_(room_) {}

void GrowingTable::run(store::Action action, std::span<limit::Step> steps, base::Time now) {
  table_.run(action, steps, now);
  if (room_ == max_keys_) return;

  // It grows while a quarter of its room is still free, so nothing is evicted that the full table would keep.
  for (const limit::Step& step : steps) unchecked_counters_ += limit::counter_count(*step.rule);
  if (unchecked_counters_ < room_ / 8) return;
  unchecked_counters_ = 0;
  if (table_.size() < room_ / 8 * 5) return;
  room_ = std::min(room_ * 2, max_keys_);
  table_.resize(room_, now);
}

}  // namespace throttlegate::tools::replay

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "growing_table.hpp"
#include "throttlegate/policy/plan.hpp"

namespace throttlegate::tools::replay {

/// What the counts would be if nothing were ever refused: the same steps again, with limits that nobody reaches.
class Demand {
 public:
  explicit Demand(std::size_t max_keys) : table_(max_keys) {}

  /// One step for each of the plan's, with the counts that include this request. Good until the next call.
  /// `status` is absent where a unit stays charged whatever the answer.
  [[nodiscard]] std::span<const limit::Step> charge(const policy::Plan& plan, std::optional<unsigned> status,
                                                    base::Time now);

  [[nodiscard]] std::uint64_t evictions() const noexcept { return table_.evictions(); }

 private:
  [[nodiscard]] const limit::Rule& without_limit(const limit::Rule& rule);

  GrowingTable table_;
  std::unordered_map<const limit::Rule*, limit::Rule> rules_;
  std::vector<limit::Step> steps_;
};

}  // namespace throttlegate::tools::replay

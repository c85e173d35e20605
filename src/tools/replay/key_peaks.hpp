#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "throttlegate/limit/step.hpp"

namespace throttlegate::tools::replay {

/// The highest count that each key of a bucket reached, for each rate. When it is full it goes on with the half of all
/// keys whose hashes are lowest: a fair sample, whose peaks are still exact.
class KeyPeaks {
 public:
  explicit KeyPeaks(std::size_t capacity) noexcept : capacity_(capacity) {}

  /// `step` was charged.
  void add(const limit::Step& step);

  /// Takes in the counts that still wait. Call it before any of the functions below.
  void flush();

  /// Of all keys, sampled or not.
  [[nodiscard]] std::uint32_t highest(std::size_t rate) const noexcept { return highest_[rate]; }

  /// The lowest count that at most one key in 1000 went beyond.
  [[nodiscard]] std::uint32_t highest_but_one_in_1000(std::size_t rate) const;

  [[nodiscard]] std::uint64_t keys() const noexcept { return std::uint64_t{peaks_.front().size()} << halvings_; }
  [[nodiscard]] bool is_sampled() const noexcept { return halvings_ != 0; }

 private:
  using PeakByHash = boost::unordered_flat_map<std::uint64_t, std::uint32_t>;

  struct Count {
    std::uint64_t hash;
    std::uint32_t rate;
    std::uint32_t value;
  };

  [[nodiscard]] bool is_in_sample(std::uint64_t hash) const noexcept { return hash <= UINT64_MAX >> halvings_; }

  std::size_t capacity_;
  unsigned halvings_ = 0;
  std::vector<Count> waiting_;                      ///< Looked up in one loop, so that their cache misses overlap.
  std::array<PeakByHash, limit::max_rates> peaks_;  ///< By rate, so that a bucket pays only for those that it has.
  std::array<std::uint32_t, limit::max_rates> highest_{};
};

}  // namespace throttlegate::tools::replay

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "key_peaks.hpp"
#include "refused_keys.hpp"
#include "throttlegate/policy/verdict.hpp"
#include "throttlegate/tools/replay.hpp"

namespace throttlegate::tools::replay {

/// What happened to one bucket, or to all inline throttles.
class BucketRecord {
 public:
  /// `max_keys` bounds each of its two tables of keys.
  explicit BucketRecord(std::size_t max_keys) noexcept : refused_(max_keys), peaks_(max_keys) {}

  void add_definition(const policy::Bucket& bucket);
  void add_decision(const policy::Decision& decision);
  void add_demand(const limit::Step& step) { peaks_.add(step); }

  [[nodiscard]] const std::vector<const policy::Bucket*>& definitions() const noexcept { return definitions_; }
  [[nodiscard]] bool was_used() const noexcept { return allowed_ + denied_ != 0; }

  /// Needs a definition.
  [[nodiscard]] BucketReport report(std::size_t top_keys);

 private:
  std::vector<const policy::Bucket*> definitions_;
  std::uint64_t allowed_ = 0;
  std::uint64_t denied_ = 0;
  RefusedKeys refused_;
  KeyPeaks peaks_;
};

}  // namespace throttlegate::tools::replay

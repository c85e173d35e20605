#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "throttlegate/tools/replay.hpp"

namespace throttlegate::tools::replay {

/// Counts refusals by key. When it is full it forgets the less refused half, so the most refused keys stay.
class RefusedKeys {
 public:
  explicit RefusedKeys(std::size_t capacity) noexcept : capacity_(capacity) {}

  void add(std::string_view key);

  /// The most refused first, then by key.
  [[nodiscard]] std::vector<RefusedKey> top(std::size_t count) const;

  /// Whether a count may be too low.
  [[nodiscard]] bool is_approximate() const noexcept { return most_forgotten_ != 0; }

 private:
  struct Count {
    std::uint64_t seen = 0;
    std::uint64_t at_most = 0;  ///< With what may have been forgotten, so that a late key can catch up.
  };

  void forget_half();

  std::size_t capacity_;
  std::unordered_map<std::string, Count> counts_;
  std::uint64_t most_forgotten_ = 0;
};

}  // namespace throttlegate::tools::replay

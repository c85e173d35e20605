#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "throttlegate/base/address.hpp"
#include "throttlegate/base/digest.hpp"

namespace throttlegate::proxy {

/// Counts the open connections of all workers, in total and by address, in fixed memory and without a lock.
class Census {
 public:
  /// One connection's place in the counts, given up when it is destroyed.
  class Seat {
   public:
    explicit Seat(Census& census) noexcept : census_(census) {}
    Seat(const Seat&) = delete;
    Seat& operator=(const Seat&) = delete;
    ~Seat();

    /// Each is false if there were `limit` connections already.
    [[nodiscard]] bool join_total(std::size_t limit) noexcept;
    [[nodiscard]] bool join_address(const base::Address& address, std::size_t limit) noexcept;

    /// Stops counting.
    void leave() noexcept;

   private:
    Census& census_;
    std::array<std::atomic<std::uint32_t>*, 3> counts_{};
  };

 private:
  static constexpr std::size_t row_size = 65536;

  std::atomic<std::uint32_t> total_ = 0;
  base::HashKey hash_key_ = base::random_hash_key();

  /// A count-min sketch of two rows: an address is refused for another's connections only if they share both cells.
  std::vector<std::atomic<std::uint32_t>> by_address_ = std::vector<std::atomic<std::uint32_t>>(2 * row_size);
};

}  // namespace throttlegate::proxy

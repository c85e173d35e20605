#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "throttlegate/base/time.hpp"
#include "throttlegate/limit/counter.hpp"
#include "throttlegate/limit/step.hpp"

namespace throttlegate::limit {

inline constexpr std::size_t max_counters = max_steps * max_rates;

/// A store's working copies for a chain: one for each rate of each step, in order, and at most max_counters. Steps
/// that share a counter point to the same copy. The store keeps whatever the copies hold afterwards.
using Counters = std::span<Counter* const>;

/// Runs the chain that Step describes. Every step of a joined run that is reached gets an outcome. Tallies hold the
/// counts after all of the chain's charges, and only a charged step has receipts.
void charge(std::span<Step> steps, Counters counters, base::Time now) noexcept;

/// Returns each step's cost to the windows that its receipts name.
void give_back(std::span<const Step> steps, Counters counters, base::Time now) noexcept;

/// Sets each step's tallies, and changes no counter.
void read(std::span<Step> steps, Counters counters, base::Time now) noexcept;

/// The Unix time from which a store may forget the counter.
[[nodiscard]] std::int64_t expiry_s(const Counter& counter) noexcept;

}  // namespace throttlegate::limit

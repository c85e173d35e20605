#pragma once

#include <rapidcheck.h>

#include <array>
#include <chrono>
#include <cstdint>

#include "throttlegate/limit/chain.hpp"

namespace throttlegate::limit {

inline constexpr std::int64_t start_s = 1'900'000'000;
inline constexpr base::Time start{std::chrono::seconds(start_s)};

/// One counter, and the chain's functions on it.
struct Window {
  Rule rule;
  Counter counter{};

  explicit Window(Rate rate, Algorithm algorithm = Algorithm::fixed_window) : rule{"test", {rate}, false, algorithm} {}

  Step charge(base::Time now, std::uint32_t cost = 1) {
    Step step;
    step.rule = &rule;
    step.cost = cost;
    limit::charge({&step, 1}, std::array{&counter}, now);
    return step;
  }
  void give_back(const Step& step, base::Time now) { limit::give_back({&step, 1}, std::array{&counter}, now); }
};

inline int pick(int least, int most) { return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1)); }
inline std::uint32_t pick_up_to(std::uint32_t most) {
  return static_cast<std::uint32_t>(pick(1, static_cast<int>(most)));
}

}  // namespace throttlegate::limit

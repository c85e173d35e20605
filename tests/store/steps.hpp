#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "throttlegate/base/time.hpp"
#include "throttlegate/limit/step.hpp"

namespace throttlegate::store {

inline constexpr std::int64_t start_s = 1'900'000'000;
inline constexpr base::Time start{std::chrono::seconds(start_s)};

inline limit::Step step_for(const limit::Rule& rule, std::string_view key, std::uint32_t cost = 1) {
  return {.rule = &rule, .key = {.text = key}, .cost = cost};
}

inline limit::Step joined(limit::Step step) {
  step.joins_previous = true;
  return step;
}

inline limit::Step shadowed(limit::Step step) {
  step.shadow = true;
  return step;
}

}  // namespace throttlegate::store

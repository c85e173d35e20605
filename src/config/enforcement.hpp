#pragma once

#include <optional>

#include "reader/value.hpp"

namespace throttlegate::config {

/// The top-level `enforce`, and what LIMITER_ENFORCE makes of it.
struct Enforcement {
  bool by_default = true;
  bool shadows_all = false;

  /// The final word on a bucket whose own `enforce` is `own`.
  [[nodiscard]] bool decide(std::optional<bool> own = std::nullopt) const noexcept {
    return !shadows_all && own.value_or(by_default);
  }
};

[[nodiscard]] Enforcement read_enforcement(const Value& value);

}  // namespace throttlegate::config

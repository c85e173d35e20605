#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "throttlegate/base/result.hpp"
#include "throttlegate/limit/step.hpp"
#include "throttlegate/policy/key_template.hpp"

namespace throttlegate::policy {

/// A limit::Key that owns its text.
struct FoundKey {
  std::string text;
  std::uint64_t variant = 0;

  [[nodiscard]] limit::Key key() const noexcept { return {text, variant}; }

  friend bool operator==(const FoundKey&, const FoundKey&) = default;
};

/// The keys that a KeyFiller makes of `templates` and that a person would write as `written`: a filled-in template
/// whose secret parts are values or digests. There are several if the text can be split in several ways. None, or
/// more than a few hundred, is an error.
[[nodiscard]] base::Result<std::vector<FoundKey>> find_keys(std::span<const KeyTemplate> templates,
                                                            std::string_view written, unsigned ipv6_prefix);

}  // namespace throttlegate::policy

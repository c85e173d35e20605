#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "throttlegate/base/time.hpp"

namespace throttlegate::tools::replay {

/// "25/Dec/2026:10:00:00 +0100" or "2026-12-25T09:00:00.250Z", from 1970 on. Without a zone it is UTC.
[[nodiscard]] std::optional<base::Time> parse_timestamp(std::string_view text) noexcept;

/// "2026-12-25 09:00:00" in UTC, with `separator` before the hour.
[[nodiscard]] std::string format_timestamp(std::int64_t unix_s, char separator = ' ');

}  // namespace throttlegate::tools::replay

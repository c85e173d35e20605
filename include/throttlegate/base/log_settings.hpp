#pragma once

#include <cstdint>

namespace throttlegate::base {

enum class LogLevel : std::uint8_t { debug, info, warn, error, off };

/// `automatic` is text on a terminal and JSON elsewhere.
enum class LogFormat : std::uint8_t { automatic, json, text };

}  // namespace throttlegate::base

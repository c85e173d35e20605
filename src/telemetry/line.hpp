#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "throttlegate/base/time.hpp"
#include "throttlegate/telemetry/log.hpp"

namespace throttlegate::telemetry {

struct Event {
  base::Time time;
  Level level;
  std::string_view name;
  std::initializer_list<Attribute> attributes;
};

/// Appends the event as JSON, or as text for a person, with no line break in it or after it.
void append_line(std::string& out, base::LogFormat format, const Event& event);

}  // namespace throttlegate::telemetry

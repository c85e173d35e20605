#include "sections.hpp"

namespace throttlegate::config {

void read_log(const Value& value, Config& config) {
  using base::LogFormat;
  using base::LogLevel;
  const Mapping log = value.mapping({"level", "format"});
  const auto level = log["level"].choice<LogLevel>({{"debug", LogLevel::debug},
                                                    {"info", LogLevel::info},
                                                    {"warn", LogLevel::warn},
                                                    {"warning", LogLevel::warn},
                                                    {"error", LogLevel::error},
                                                    {"off", LogLevel::off}});
  const auto format = log["format"].choice<LogFormat>(
      {{"json", LogFormat::json}, {"text", LogFormat::text}, {"auto", LogFormat::automatic}});
  config.log.level = level.value_or(config.log.level);
  config.log.format = format.value_or(config.log.format);
}

}  // namespace throttlegate::config

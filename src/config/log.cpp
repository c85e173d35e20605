#include "sections.hpp"

namespace throttlegate::config {
namespace {

base::Result<double> parse_share(std::string_view text) {
  double share = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), share);
  if (error == std::errc{} && end == text.data() + text.size() && share >= 0 && share <= 1) return share;
  return base::Error{concat(quote(text), " is not a share; write a number from 0 to 1, such as 0.01 for one in 100")};
}

}  // namespace

void read_log(const Value& value, Config& config) {
  using base::LogFormat;
  using base::LogLevel;
  const Mapping log = value.mapping({"level", "format", "allow_sample", "access"});
  const auto level = log["level"].choice<LogLevel>({{"debug", LogLevel::debug},
                                                    {"info", LogLevel::info},
                                                    {"warn", LogLevel::warn},
                                                    {"warning", LogLevel::warn},
                                                    {"error", LogLevel::error},
                                                    {"off", LogLevel::off}});
  const auto format = log["format"].choice<LogFormat>(
      {{"json", LogFormat::json}, {"text", LogFormat::text}, {"auto", LogFormat::automatic}});
  config.log.allow_sample = log["allow_sample"].parse(parse_share, "a number from 0 to 1").value_or(0);
  config.log.access = log["access"].boolean().value_or(config.log.access);
  config.log.level = level.value_or(config.log.level);
  config.log.format = format.value_or(config.log.format);
}

}  // namespace throttlegate::config

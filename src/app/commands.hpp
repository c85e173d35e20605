#pragma once

#include <string>

#include "throttlegate/app/command_line.hpp"
#include "throttlegate/config/load.hpp"

namespace throttlegate::app {

struct RunOptions {
  std::string config_file;
  config::Overrides overrides;
  bool demo = false;
};

[[nodiscard]] ExitStatus run(RunOptions options);
[[nodiscard]] ExitStatus check(const std::string& config_file);

}  // namespace throttlegate::app

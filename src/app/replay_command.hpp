#pragma once

#include <CLI/App.hpp>

#include "throttlegate/app/command_line.hpp"

namespace throttlegate::app {

void add_replay(CLI::App& app, ExitStatus& status);

}  // namespace throttlegate::app

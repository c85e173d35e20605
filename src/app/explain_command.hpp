#pragma once

#include <CLI/CLI.hpp>

#include "throttlegate/app/command_line.hpp"

namespace throttlegate::app {

void add_explain(CLI::App& app, ExitStatus& status);

}  // namespace throttlegate::app

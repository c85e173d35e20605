#pragma once

#include <CLI/CLI.hpp>

#include "throttlegate/app/command_line.hpp"

namespace throttlegate::app {

/// `counters show` and `counters reset`.
void add_counters(CLI::App& app, ExitStatus& status);

}  // namespace throttlegate::app

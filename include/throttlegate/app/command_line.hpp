#pragma once

namespace throttlegate::app {

enum ExitStatus : int { fine = 0, failure = 1, bad_usage = 2 };

[[nodiscard]] int run_command_line(int argc, char** argv);

}  // namespace throttlegate::app

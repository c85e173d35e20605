#include "throttlegate/app/command_line.hpp"

int main(int argc, char** argv) { return throttlegate::app::run_command_line(argc, argv); }

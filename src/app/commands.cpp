#include "commands.hpp"

#include <fmt/core.h>

#include <csignal>

#include "daemon.hpp"
#include "throttlegate/tools/route_table.hpp"

namespace throttlegate::app {
namespace {

void print_errors(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) fmt::print(stderr, "{}\n", line);
}

}  // namespace

ExitStatus run(RunOptions options) {
  std::signal(SIGPIPE, SIG_IGN);
  net::Descriptor demo_socket;
  if (options.demo) {
    auto listening = net::listen({"127.0.0.1", 0}, 1);
    if (!listening) throw std::runtime_error(listening.error().message);
    options.overrides.upstream = "http://" + listening->address.text();
    demo_socket = std::move(listening->sockets.front());
  }

  const config::Loaded loaded = config::load(options.config_file, options.overrides);
  print_errors(loaded.errors);
  if (!loaded.config) return bad_usage;

  Daemon daemon(loaded, std::move(demo_socket));
  daemon.run();
  return fine;
}

ExitStatus check(const std::string& config_file) {
  const config::Loaded loaded = config::load(config_file);
  print_errors(loaded.errors);
  print_errors(loaded.warnings);
  if (!loaded.config) return bad_usage;
  fmt::print("{}", tools::describe_routes(*loaded.config));
  return fine;
}

}  // namespace throttlegate::app

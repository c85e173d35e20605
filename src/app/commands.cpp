#include "commands.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "daemon.hpp"
#include "service_manager.hpp"
#include "throttlegate/net/fetch.hpp"
#include "throttlegate/store/postgres.hpp"
#include "throttlegate/tools/route_table.hpp"

namespace throttlegate::app {

void print_errors(const std::vector<std::string>& lines) {
  for (const std::string& line : lines) fmt::print(stderr, "{}\n", line);
}

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

ExitStatus run(RunOptions options) {
  // Until the daemon handles it, a reload would be the end of the process.
  std::signal(SIGHUP, SIG_IGN);
  std::vector<net::Descriptor> inherited = take_inherited_sockets();
  net::Descriptor demo_socket;
  if (options.demo) {
    net::Listening listening = net::listen({"127.0.0.1", 0}).value_or_throw();
    options.overrides.upstream = "http://" + listening.address.text();
    demo_socket = std::move(listening.sockets.front());
  }

  const config::Loaded loaded = config::load(options.config_file, options.overrides, store::check_postgres_url);
  print_errors(loaded.errors);
  if (!loaded.config) return bad_usage;

  Daemon daemon(std::move(options), loaded, std::move(inherited), std::move(demo_socket));
  daemon.run();
  return fine;
}

ExitStatus check(const std::string& config_file) {
  const config::Loaded loaded = config::load(config_file, {}, store::check_postgres_url);
  print_errors(loaded.errors);
  print_errors(loaded.warnings);
  if (!loaded.config) return bad_usage;
  print_result(tools::describe_routes(*loaded.config));
  return fine;
}

ExitStatus healthcheck(const base::Url& admin) {
  net::FetchRequest request{.url = admin, .timeout = std::chrono::seconds(3)};
  request.url.target = "/readyz";
  const auto answer = net::fetch_and_wait(request);
  if (answer && answer->status == 200) return fine;
  fmt::print(stderr, "{} is not ready: {}\n", base::printable(admin.endpoint.text()),
             answer ? fmt::format("/readyz answered {}", answer->status) : answer.error().message);
  return failure;
}

}  // namespace throttlegate::app

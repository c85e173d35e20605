#include "throttlegate/app/command_line.hpp"

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "admin_url.hpp"
#include "commands.hpp"
#include "counters_command.hpp"
#include "explain_command.hpp"
#include "import_command.hpp"
#include "machine.hpp"
#include "replay_command.hpp"
#include "throttlegate/base/text.hpp"

namespace throttlegate::app {
namespace {

void add_config_option(CLI::App& command, std::string& file) {
  command.add_option("-c,--config", file, "The YAML config")->type_name("FILE")->required();
}

void add_run(CLI::App& app, ExitStatus& status) {
  auto options = std::make_shared<RunOptions>();
  CLI::App& command = *app.add_subcommand("run", "Serve; flags win over the config");
  add_config_option(command, options->config_file);
  command.add_option("--listen", options->overrides.listen, "Where clients connect")->type_name("ADDRESS");
  auto* upstream = command.add_option("--upstream", options->overrides.upstream, "The app")->type_name("URL");
  command.add_option("--admin-listen", options->overrides.admin_listen, "Where the admin routes are served")
      ->type_name("ADDRESS");
  command.add_flag("--watch", options->watch, "Reload when the config, or a file that it names, changes");
  command.add_flag("--demo", options->demo, "Put a built-in echo app behind the gateway")->excludes(upstream);
  command.callback([options, &status] { status = run(*options); });
}

void add_check(CLI::App& app, ExitStatus& status) {
  auto file = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand("check", "Validate a config and print its route table");
  add_config_option(command, *file);
  command.callback([file, &status] { status = check(*file); });
}

void add_healthcheck(CLI::App& app, ExitStatus& status) {
  auto url = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand("healthcheck", "Exit 0 if a running gateway is ready");
  command.add_option("--admin", *url, "Its admin listener")->type_name("URL")->required();
  command.callback([url, &status] { status = healthcheck(parse_admin_url(*url)); });
}

}  // namespace

int run_command_line(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  reserve_standard_descriptors();
  CLI::App app("A reverse proxy that rate-limits an app from a YAML route table.", "throttlegate");
  app.set_version_flag("--version", "throttlegate " THROTTLEGATE_VERSION);
  app.require_subcommand(0, 1);
  ExitStatus status = fine;
  add_run(app, status);
  add_check(app, status);
  add_explain(app, status);
  add_import(app, status);
  add_counters(app, status);
  add_healthcheck(app, status);
  add_replay(app, status);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? fine : bad_usage;
  } catch (const std::exception& error) {
    std::cerr << "throttlegate: " << base::printable(error.what()) << '\n';
    return failure;
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return bad_usage;
  }
  return status;
}

}  // namespace throttlegate::app

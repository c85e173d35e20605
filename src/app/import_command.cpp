#include "import_command.hpp"

#include <fmt/core.h>

#include "commands.hpp"
#include "throttlegate/base/text.hpp"
#include "throttlegate/config/text_file.hpp"
#include "throttlegate/tools/laravel_import.hpp"

namespace throttlegate::app {
namespace {

ExitStatus import_laravel(const std::string& file) {
  const std::string name = file == "-" ? "standard input" : base::printable(file);
  const auto text = file == "-" ? config::read_standard_input() : config::read_text_file(file);
  const auto imported = text ? tools::laravel::import_routes(*text) : text.error();
  if (!imported) {
    fmt::print(stderr, "{}: {}\n", name, imported.error().message);
    return bad_usage;
  }
  print_result(imported->config);
  fmt::print(stderr, "{}", imported->report);
  return fine;
}

}  // namespace

void add_import(CLI::App& app, ExitStatus& status) {
  auto file = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand("import", "Print a config made from an app's route list");
  command.require_subcommand(1);
  CLI::App& laravel = *command.add_subcommand("laravel", "From `php artisan route:list --json -vv --sort=definition`");
  laravel.add_option("FILE", *file, "The route list; - for standard input")->type_name("")->required();
  laravel.callback([file, &status] { status = import_laravel(*file); });
}

}  // namespace throttlegate::app

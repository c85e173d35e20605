#include "explain_command.hpp"

#include <fmt/core.h>

#include "commands.hpp"
#include "throttlegate/config/load.hpp"
#include "throttlegate/tools/explain.hpp"

namespace throttlegate::app {
namespace {

struct ExplainOptions {
  std::string config_file;
  tools::Question question;
  bool json = false;
};

ExitStatus explain(const ExplainOptions& options) {
  const config::Loaded loaded = config::load(options.config_file);
  print_errors(loaded.errors);
  if (!loaded.config) return bad_usage;
  const auto explanation = tools::explain(*loaded.config, options.question, base::now());
  if (!explanation) {
    fmt::print(stderr, "throttlegate: {}\n", explanation.error().message);
    return bad_usage;
  }
  if (loaded.config->rules.identity.jwks) {
    fmt::print(stderr, "warning: explain opens no socket, so it lacks the keys of jwks_url and verifies no JWT\n");
  }
  print_result(options.json ? explanation->json : explanation->text);
  return fine;
}

}  // namespace

void add_explain(CLI::App& app, ExitStatus& status) {
  auto options = std::make_shared<ExplainOptions>();
  tools::Question& question = options->question;
  CLI::App& command = *app.add_subcommand("explain", "Show what one request would pay, and why");
  command.add_option("-c,--config", options->config_file, "The YAML config")->type_name("FILE")->required();
  command.add_option("METHOD", question.method, "Such as GET")->type_name("")->required();
  command.add_option("TARGET", question.target, "A path with its query, or a full URL")->type_name("")->required();
  command.add_option("--peer", question.peer, "Who connects: an address, or unix; 127.0.0.1 by default")
      ->type_name("IP");
  command.add_option("-H,--header", question.headers, "A header of the request; may be repeated")
      ->type_name("'NAME: VALUE'")
      ->allow_extra_args(false);
  command.add_option("-d,--data", question.body, "A form or JSON body, for {input.X}")->type_name("BODY");
  command.add_flag("--json", options->json, "Print JSON");
  command.callback([options, &status] { status = explain(*options); });
}

}  // namespace throttlegate::app

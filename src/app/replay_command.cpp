#include "replay_command.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "commands.hpp"
#include "throttlegate/tools/replay.hpp"

namespace throttlegate::app {
namespace {

struct ReplayArguments {
  std::string config_file;
  tools::replay::Options options;
  std::optional<std::size_t> top_keys;
  bool json = false;
};

/// One line on a terminal, which is wiped however the replay ends.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (is_shown_) std::fputs("\r\x1b[K", stderr);
  }

  void show(const tools::replay::Progress& progress) {
    is_shown_ = true;
    fmt::print(stderr, "\r\x1b[K{} requests", progress.requests);
    if (progress.total_bytes == 0) return;
    fmt::print(stderr, ", {}%", std::min<std::uint64_t>(100 * progress.bytes_read / progress.total_bytes, 100));
  }

 private:
  bool is_shown_ = false;
};

tools::replay::Report replay_with_progress(const config::Config& config, tools::replay::Options options) {
  ProgressLine line;
  if (::isatty(STDERR_FILENO) == 1) options.on_progress = [&line](const auto& progress) { line.show(progress); };
  return tools::replay::run(config, options);
}

ExitStatus replay(ReplayArguments arguments) {
  const config::Loaded loaded = config::load(arguments.config_file);
  print_errors(loaded.errors);
  print_errors(loaded.warnings);
  if (!loaded.config) return bad_usage;

  arguments.options.top_keys = arguments.top_keys.value_or(arguments.json ? 100 : 10);
  const tools::replay::Report report = replay_with_progress(*loaded.config, std::move(arguments.options));
  print_result(arguments.json ? tools::replay::to_json(report) : tools::replay::to_text(report));
  return fine;
}

}  // namespace

void add_replay(CLI::App& app, ExitStatus& status) {
  auto arguments = std::make_shared<ReplayArguments>();
  CLI::App& command = *app.add_subcommand("replay", "Show whom a config would have refused in access logs");
  command.add_option("-c,--config", arguments->config_file, "The YAML config")->type_name("FILE")->required();
  command.add_option("LOG", arguments->options.logs, "Of nginx, Apache or the gateway; plain or gzip; - for stdin")
      ->type_name("FILE")
      ->required();
  command.add_option("--host", arguments->options.host, "The host of lines that name none")->type_name("NAME");
  command.add_option("--top", arguments->top_keys, "Refused keys to list for each bucket: 10, or 100 with --json")
      ->type_name("N")
      ->check(CLI::Range(0, 5000).description(""));
  command.add_flag("--json", arguments->json, "Print the report as JSON");
  command.callback([arguments, &status] { status = replay(*arguments); });
}

}  // namespace throttlegate::app

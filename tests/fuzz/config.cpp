// The input is a config file, or one rate, duration or size.

#include <cstdlib>

#include "scratch_file.hpp"
#include "targets.hpp"
#include "throttlegate/base/text.hpp"
#include "throttlegate/config/load.hpp"
#include "throttlegate/config/text_file.hpp"
#include "throttlegate/config/units.hpp"
#include "throttlegate/tools/route_table.hpp"

namespace throttlegate::fuzz {
namespace {

template <class T, class Describe>
void check_unit(std::string_view text, base::Result<T> (*parse)(std::string_view), Describe describe) {
  const base::Result<T> value = parse(text);
  if (!value) return;
  const base::Result<T> again = parse(describe(*value));
  require(again && *again == *value, "a rate, duration or size survives being printed");
}

void check_rate_bounds(const limit::Rate& rate) {
  require(rate.limit >= 1 && rate.limit <= limit::max_limit, "a limit is within bounds");
  require(rate.window_s >= 1 && rate.window_s <= limit::max_window_s, "a window is within bounds");
}

/// Whether loading might open another file: a key that names one is there, or an escape that could spell it.
bool may_name_a_file(const std::filesystem::path& file) {
  const auto text = config::read_text_file(file);
  for (const char* part : {"_file", "tls", "\\x", "\\u", "\\U", "\\\n"}) {
    if (text && text->find(part) != npos) return true;
  }
  return false;
}

}  // namespace

void check_config(std::string_view input) {
  check_unit(input, config::parse_rate, config::describe_rate);
  check_unit(input, config::parse_duration, config::describe_duration);
  check_unit(input, config::parse_size, config::describe_size);
  if (const auto rate = config::parse_rate(input)) check_rate_bounds(*rate);

  // A finding must depend on the input alone, not on this machine's files or variables.
  const std::filesystem::path file = write_scratch_file(input);
  ::clearenv();
  if (may_name_a_file(file)) return;

  const config::Loaded loaded = config::load(file);
  require((loaded.config != nullptr) == loaded.errors.empty(), "a config loads, or says why not");
  for (const auto* messages : {&loaded.errors, &loaded.warnings}) {
    for (const std::string& message : *messages) {
      require(message.starts_with(file.native() + ":"), "a message names its file");
      require(base::printable(message) == message, "a message is one printable line");
    }
  }
  if (!loaded.config) return;
  require(!loaded.config->listeners.empty() && !loaded.config->upstreams.at(0).servers.empty(),
          "a config has both addresses");
  for (const policy::Route& route : loaded.config->rules.router.routes()) {
    require(route.group->upstream < loaded.config->upstreams.size(), "a route's upstream exists");
  }
  require(is_safe_for_terminal(tools::describe_routes(*loaded.config)), "the route table is printable");
}

}  // namespace throttlegate::fuzz

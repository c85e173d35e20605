// The input is damage to a sound state file: each three bytes are an offset and the byte to put there. Two bytes that
// are left over set the length of the file; one lowers max_keys.

#include "store/state_file.hpp"

#include <unistd.h>

#include <fstream>
#include <iterator>

#include "scratch_file.hpp"
#include "targets.hpp"
#include "throttlegate/base/text.hpp"
#include "throttlegate/store/memory.hpp"

namespace throttlegate::fuzz {
namespace {

constexpr std::size_t state_keys = 64;
constexpr std::uint32_t state_limit = 3;
constexpr base::Time state_time{std::chrono::seconds(1'800'000'000)};

std::unique_ptr<store::MemoryTable> open_state(const std::string& path, std::size_t max_keys) {
  static telemetry::Log log(STDERR_FILENO, telemetry::Level::off, base::LogFormat::json);
  return std::make_unique<store::MemoryTable>(std::make_unique<store::StateFile>(path, max_keys, state_time, log));
}

/// Acts on a few keys of each algorithm, `times` over, and returns the most charges that one of them got.
unsigned run_keys(store::MemoryTable& table, store::Action action, unsigned times) {
  using limit::Algorithm;
  unsigned most = 0;
  for (const Algorithm algorithm : {Algorithm::fixed_window, Algorithm::sliding_window, Algorithm::token_bucket}) {
    const limit::Rule rule{"bucket", {{state_limit, 60}}, false, algorithm, limit::Lockout{{2, 60}, 600}};
    for (const char* key : {"a", "b", "c", "d"}) {
      unsigned charged = 0;
      for (unsigned i = 0; i < times; ++i) {
        limit::Step step{.rule = &rule, .key = {key}};
        table.run(action, {&step, 1}, state_time);
        require(step.tallies[0].remaining <= state_limit, "no more remains than the limit");
        if (step.outcome == limit::Outcome::charged) ++charged;
      }
      most = std::max(most, charged);
    }
  }
  return most;
}

/// With a fixed hash key, so that an offset means the same counter in every run.
std::string make_sound_state() {
  const auto header = store::StateHeader::make(store::sets_for(state_keys), {1, 2});
  std::string empty(reinterpret_cast<const char*>(&header), sizeof header);
  empty.resize(header.file_size());
  const std::string path = write_scratch_file(empty);
  run_keys(*open_state(path, state_keys), store::Action::charge, 2);
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string damaged_state(std::string_view damage) {
  static const std::string sound = make_sound_state();
  std::string bytes = sound;
  const auto byte = [&](std::size_t i) -> std::size_t { return static_cast<unsigned char>(damage[i]); };
  for (; damage.size() >= 3; damage.remove_prefix(3)) bytes[(byte(0) << 8 | byte(1)) % bytes.size()] = damage[2];
  if (damage.size() == 2) bytes.resize((byte(0) << 8 | byte(1)) % (2 * bytes.size()));
  return bytes;
}

}  // namespace

void check_state_file(std::string_view input) {
  const std::string path = write_scratch_file(damaged_state(input));
  const bool resizes = input.size() % 3 == 1;
  std::unique_ptr<store::MemoryTable> table;
  try {
    table = open_state(path, resizes ? 1 : state_keys);
  } catch (const std::runtime_error& error) {
    return require(std::string_view(error.what()).find("upgrade throttlegate") != npos,
                   "only a later release's file stops the start");
  }
  run_keys(*table, store::Action::read, 1);
  require(run_keys(*table, store::Action::charge, 2 * state_limit) <= state_limit, "damage lifts no limit");
  run_keys(*table, store::Action::reset, 1);
  require(run_keys(*table, store::Action::charge, 2 * state_limit) == state_limit, "a reset key counts anew");
}

}  // namespace throttlegate::fuzz

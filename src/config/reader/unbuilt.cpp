#include "unbuilt.hpp"

#include <array>

#include "wording.hpp"

namespace throttlegate::config {
namespace {

struct Unbuilt {
  std::string_view setting;
  std::string_view instead = "remove it";
};

// Whoever builds a setting deletes its row.
constexpr auto unbuilt = std::to_array<Unbuilt>({
    {"scope"},
    {"admin.token"},
    {"admin.token_file"},
    {"store.type: redis", "write memory"},
    {"store.type: postgres", "write memory"},
    {"store.type: none", "write memory"},
    {"store.state_file"},
    {"store.url"},
    {"store.url_file"},
    {"store.ca_file"},
    {"store.auth"},
    {"store.timeout"},
    {"store.on_error"},
});

}  // namespace

std::optional<std::string> find_unbuilt(std::string_view setting) {
  for (const Unbuilt& row : unbuilt) {
    if (row.setting == setting) return concat(quote(setting), " is not built yet in this version; ", row.instead);
  }
  return std::nullopt;
}

}  // namespace throttlegate::config

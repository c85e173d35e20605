#include "sections.hpp"

namespace throttlegate::config {

void read_store(const Value& value, Config& config) {
  const Mapping store = value.mapping({"type", "max_keys"});
  const bool is_memory = store["type"].choice<bool>({{"memory", true}}).value_or(!store["type"]);
  if (!is_memory) return;
  config.store.max_keys = store["max_keys"].number<std::size_t>(1, 1'000'000'000).value_or(config.store.max_keys);
}

}  // namespace throttlegate::config

#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "throttlegate/store/shared.hpp"

namespace throttlegate::store {

/// Takes a call to its end, from any thread.
using Submit = std::function<void(Call&)>;

struct Backend {
  std::string name;
  Submit (*open_empty)();
};

/// The stores that the contract and the agreement tests run against; the first is memory.
std::vector<Backend> all_backends();

/// Runs a shared store on the callers' clock, with a loop of its own and a scope that was never used.
Submit drive(config::Store settings, const std::function<std::unique_ptr<SharedStore>(const SharedOptions&)>& make);

}  // namespace throttlegate::store

#pragma once

#include <memory>
#include <vector>

#include "throttlegate/proxy/worker.hpp"
#include "throttlegate/upstream/pool.hpp"
#include "workspace.hpp"

namespace throttlegate::proxy {

/// A snapshot as one worker uses it. Requests count their references to this, so workers share no counter.
struct Generation {
  Snapshot snapshot;
  std::vector<std::shared_ptr<upstream::Pool>> pools;  ///< One for each backend.

  [[nodiscard]] const config::Config& config() const noexcept { return *snapshot.config; }
};

/// What the connections of one worker share.
struct Context {
  Shared& shared;
  net::Loop& loop;
  std::unique_ptr<store::Store> store;
  std::shared_ptr<const Generation> generation;
  WorkspaceShelf workspaces;
  bool draining = false;
};

}  // namespace throttlegate::proxy

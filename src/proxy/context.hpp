#pragma once

#include <memory>
#include <vector>

#include "throttlegate/net/pipe.hpp"
#include "throttlegate/policy/caller.hpp"
#include "throttlegate/policy/logged_path.hpp"
#include "throttlegate/proxy/worker.hpp"
#include "throttlegate/upstream/pool.hpp"
#include "workspace.hpp"

namespace throttlegate::proxy {

/// A snapshot as one worker uses it. Requests count their references to this, so workers share no counter.
struct Generation {
  Snapshot snapshot;
  std::vector<std::shared_ptr<upstream::Pool>> pools;  ///< One for each backend.

  /// One for each named bucket, then one for the inline throttles.
  std::vector<std::shared_ptr<telemetry::DecisionCounts<telemetry::Counter>>> decisions;

  std::unique_ptr<policy::PathRedactor> redactor;  ///< Only with the access log.

  [[nodiscard]] const config::Config& config() const noexcept { return *snapshot.config; }
};

/// What the connections of one worker share.
struct Context {
  Shared& shared;
  net::Loop& loop;
  telemetry::WorkerMetrics& metrics;
  store::Access counts;
  std::shared_ptr<const Generation> generation;
  WorkspaceShelf workspaces;
  net::PipeShelf pipes;
  policy::CallerFinder callers;
  double allow_sample_credit = 0;
  std::size_t being_turned_away = 0;
  bool draining = false;
};

}  // namespace throttlegate::proxy

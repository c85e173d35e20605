#include "throttlegate/tools/replay.hpp"

#include <fmt/core.h>

#include "merged_logs.hpp"
#include "reorder_window.hpp"
#include "simulation.hpp"

namespace throttlegate::tools::replay {

Report run(const config::Config& config, const Options& options) {
  constexpr std::uint64_t requests_between_progress = 100'000;
  MergedLogs logs(options.logs);
  Simulation simulation(config, options);
  ReorderWindow window([&simulation](const LoggedRequest& request) { simulation.play(request); });
  std::uint64_t requests = 0;
  while (auto request = logs.next()) {
    window.add(*std::move(request));
    if (++requests % requests_between_progress == 0 && options.on_progress) {
      options.on_progress({requests, logs.bytes_read(), logs.total_bytes()});
    }
  }
  window.finish();

  Report report = simulation.report();
  report.skipped = logs.skipped();
  if (window.late() != 0) {
    report.notes.push_back(fmt::format(
        "Requests too far out of order to be sorted, and so charged later than they came: {}.", window.late()));
  }
  if (window.jumps_back() != 0) {
    report.notes.push_back(
        fmt::format("Times that the clock went back and all counts started anew: {}. Give rotated logs as separate "
                    "files, and they are merged by time.",
                    window.jumps_back()));
  }
  report.notes.insert(report.notes.end(), logs.notes().begin(), logs.notes().end());
  return report;
}

}  // namespace throttlegate::tools::replay

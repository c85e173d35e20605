#include "throttlegate/tools/replay.hpp"

#include <fmt/core.h>

#include <future>
#include <utility>

#include "simulation.hpp"
#include "sorted_requests.hpp"

namespace throttlegate::tools::replay {

Report run(const config::Config& config, const Options& options) {
  SortedRequests requests(options);
  Simulation simulation(config, options);
  SortedRequests::Batch playing;
  SortedRequests::Batch reading;
  LoggedRequest request;
  do {
    // A second thread reads one batch ahead; where none can be started, get() reads.
    auto read = std::async(std::launch::async | std::launch::deferred, [&] { requests.read(reading); });
    for (const PackedRequest& packed : playing) {
      packed.unpack(request);
      simulation.play(request);
    }
    read.get();
    std::swap(playing, reading);
  } while (!playing.empty());

  const MergedLogs& logs = requests.logs();
  const ReorderWindow& window = requests.window();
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

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bucket_record.hpp"
#include "demand.hpp"
#include "growing_table.hpp"
#include "missing_keys.hpp"
#include "request_builder.hpp"
#include "throttlegate/policy/plan.hpp"
#include "throttlegate/tools/replay.hpp"
#include "timeline.hpp"

namespace throttlegate::tools::replay {

/// A gateway without sockets, whose clock is the time of each request and whose counts are its own.
class Simulation {
 public:
  /// Both must outlive it.
  Simulation(const config::Config& config, const Options& options);

  /// A request from before the last one starts all counts anew.
  void play(const LoggedRequest& logged);

  [[nodiscard]] Report report();

 private:
  struct Counts {
    explicit Counts(std::size_t max_keys) : table(max_keys), demand(max_keys) {}
    [[nodiscard]] std::uint64_t evictions() const noexcept { return std::max(table.evictions(), demand.evictions()); }

    GrowingTable table;
    Demand demand;
  };

  void set_clock(base::Time now);

  /// Returns whether it was refused.
  bool charge(const LoggedRequest& logged, const http::RequestHead& head);

  [[nodiscard]] BucketRecord& record_of(const policy::Bucket& bucket);
  [[nodiscard]] std::vector<std::string> notes() const;

  const config::Config& config_;
  const Options& options_;
  RequestBuilder builder_;
  policy::Plan plan_;
  policy::TokenProofs proofs_;
  policy::CallerFinder callers_;
  std::optional<Counts> counts_;
  base::Time now_;

  Report totals_;
  std::vector<BucketRecord> records_;  ///< By Bucket::index, then the one of all inline throttles.
  Timeline timeline_;
  LogContents contents_;
  std::uint64_t malformed_ = 0;
  std::uint64_t without_host_ = 0;
  std::uint64_t preflights_ = 0;
  std::uint64_t untrusted_headers_ = 0;
  base::Peer first_untrusted_peer_;
};

}  // namespace throttlegate::tools::replay

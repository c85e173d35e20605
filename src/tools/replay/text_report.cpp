#include <fmt/core.h>

#include <algorithm>

#include "../table.hpp"
#include "throttlegate/config/units.hpp"
#include "throttlegate/tools/replay.hpp"
#include "timestamp.hpp"

namespace throttlegate::tools::replay {
namespace {

std::string summary_of(const Report& report) {
  std::vector<Row> rows{{"Requests", std::to_string(report.requests)}, {"Refused", std::to_string(report.denied)}};
  if (report.requests != 0) {
    rows[0][1] += fmt::format(", from {} to {} UTC", format_timestamp(base::unix_seconds(report.first)),
                              format_timestamp(base::unix_seconds(report.last)));
    rows[1][1] +=
        fmt::format(" ({:.2f}%)", 100 * static_cast<double>(report.denied) / static_cast<double>(report.requests));
  }
  if (report.skipped != 0) rows.push_back({"Skipped lines", std::to_string(report.skipped)});
  return aligned(std::move(rows));
}

/// As one would write it in the config.
std::string suggested_limits(const BucketReport& bucket, std::uint32_t Headroom::*which) {
  return joined(bucket.headroom, ", ", "-", [&](const Headroom& headroom) {
    if (bucket.is_token_bucket) return fmt::format("burst {}", headroom.*which);
    if (headroom.window_s == 0) return fmt::format("{} in each window", headroom.*which);
    return config::describe_rate({headroom.*which, headroom.window_s});
  });
}

std::string bucket_table(const Report& report) {
  if (report.buckets.empty()) return "\nNo request met a throttle.\n";
  std::vector<Row> rows{
      {"BUCKET", "LIMIT", "ALLOWED", "REFUSED", "KEYS", "TO REFUSE NOBODY", "TO REFUSE 0.1% OF KEYS"}};
  for (const BucketReport& bucket : report.buckets) {
    const std::string about = bucket.keys_are_sampled ? "about " : "";
    rows.push_back({bucket.name, bucket.limits + (bucket.enforced ? "" : " (shadow)"), std::to_string(bucket.allowed),
                    std::to_string(bucket.denied), about + std::to_string(bucket.keys),
                    suggested_limits(bucket, &Headroom::refusing_nobody),
                    about + suggested_limits(bucket, &Headroom::refusing_one_key_in_1000)});
  }
  return '\n' + aligned(std::move(rows));
}

std::string key_table(const Report& report) {
  std::vector<Row> rows{{"BUCKET", "REFUSED", "KEY"}};
  for (const BucketReport& bucket : report.buckets) {
    for (const RefusedKey& key : bucket.top) {
      rows.push_back(
          {bucket.name, (bucket.top_is_approximate ? "at least " : "") + std::to_string(key.denied), key.key});
    }
  }
  return rows.size() == 1 ? "" : '\n' + aligned(std::move(rows));
}

/// Of refusals, or of requests where nobody was refused.
std::string chart_of(const Report& report) {
  constexpr std::uint64_t longest_bar = 40;
  if (report.timeline.size() < 2) return "";
  const auto charted = report.denied != 0 ? &Period::denied : &Period::requests;
  std::uint64_t most = 1;
  for (const Period& period : report.timeline) most = std::max(most, period.*charted);

  std::vector<Row> rows{{fmt::format("EACH {} (UTC)", config::describe_duration(std::chrono::seconds(report.period_s))),
                         "REQUESTS", "REFUSED"}};
  for (const Period& period : report.timeline) {
    const std::string bar((period.*charted * longest_bar + most - 1) / most, '#');
    const auto cell = [&](std::uint64_t Period::*count) {
      if (count != charted || bar.empty()) return std::to_string(period.*count);
      return fmt::format("{:<{}} {}", period.*count, std::to_string(most).size(), bar);
    };
    rows.push_back({format_timestamp(period.start_s), cell(&Period::requests), cell(&Period::denied)});
  }
  return '\n' + aligned(std::move(rows));
}

}  // namespace

std::string to_text(const Report& report) {
  std::string text = summary_of(report) + bucket_table(report) + key_table(report) + chart_of(report);
  if (!report.notes.empty()) text += "\nNOTES\n";
  for (const std::string& note : report.notes) text += "- " + note + '\n';
  return text;
}

}  // namespace throttlegate::tools::replay

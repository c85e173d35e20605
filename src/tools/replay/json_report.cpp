#include <fmt/core.h>

#include "../table.hpp"
#include "throttlegate/base/text.hpp"
#include "throttlegate/tools/replay.hpp"
#include "timestamp.hpp"

namespace throttlegate::tools::replay {
namespace {

std::string json_text(std::string_view text) {
  std::string out;
  base::append_json_string(out, text);
  return out;
}

std::string json_time(std::int64_t unix_s) { return json_text(format_timestamp(unix_s, 'T') + 'Z'); }

std::string json_of_key(const RefusedKey& key) {
  return fmt::format(R"({{"key":{},"denied":{}}})", json_text(key.key), key.denied);
}

std::string json_of_headroom(const Headroom& headroom) {
  return fmt::format(R"({{"window_s":{},"refusing_nobody":{},"refusing_one_key_in_1000":{}}})", headroom.window_s,
                     headroom.refusing_nobody, headroom.refusing_one_key_in_1000);
}

std::string json_of_bucket(const BucketReport& bucket) {
  return fmt::format(R"({}:{{"allowed":{},"denied":{},"top":[{}],"top_is_approximate":{},"enforced":{},)"
                     R"("keys":{},"keys_are_sampled":{},"smallest_limits":[{}]}})",
                     json_text(bucket.name), bucket.allowed, bucket.denied, joined(bucket.top, ",", "", json_of_key),
                     bucket.top_is_approximate, bucket.enforced, bucket.keys, bucket.keys_are_sampled,
                     joined(bucket.headroom, ",", "", json_of_headroom));
}

std::string json_of_period(const Period& period) {
  return fmt::format(R"({{"start":{},"requests":{},"denied":{}}})", json_time(period.start_s), period.requests,
                     period.denied);
}

}  // namespace

std::string to_json(const Report& report) {
  return fmt::format(R"({{"requests":{},"denied":{},"skipped":{},"buckets":{{{}}},"evictions":{},)"
                     R"("period_s":{},"timeline":[{}],"notes":[{}]}})"
                     "\n",
                     report.requests, report.denied, report.skipped, joined(report.buckets, ",", "", json_of_bucket),
                     report.evictions, report.period_s, joined(report.timeline, ",", "", json_of_period),
                     joined(report.notes, ",", "", json_text));
}

}  // namespace throttlegate::tools::replay

#include "bucket_record.hpp"

#include <algorithm>
#include <set>

#include "../table.hpp"
#include "throttlegate/tools/route_table.hpp"

namespace throttlegate::tools::replay {

void BucketRecord::add_definition(const policy::Bucket& bucket) {
  if (std::find(definitions_.begin(), definitions_.end(), &bucket) == definitions_.end()) {
    definitions_.push_back(&bucket);
  }
}

void BucketRecord::add_decision(const policy::Decision& decision) {
  if (decision.kind == policy::Decision::Kind::allowed) {
    ++allowed_;
  } else {
    ++denied_;
    refused_.add(decision.key);
  }
}

BucketReport BucketRecord::report(std::size_t top_keys) {
  peaks_.flush();
  const policy::Bucket& first = *definitions_.front();
  std::set<std::string> limits;
  for (const policy::Bucket* bucket : definitions_) limits.insert(describe_limits(bucket->rule));

  BucketReport report{.name = first.rule.bucket,
                      .limits = joined(limits, " or ", ""),
                      .enforced = first.enforce,
                      .is_token_bucket = first.rule.algorithm == limit::Algorithm::token_bucket,
                      .allowed = allowed_,
                      .denied = denied_,
                      .top = refused_.top(top_keys),
                      .top_is_approximate = refused_.is_approximate(),
                      .keys = peaks_.keys(),
                      .keys_are_sampled = peaks_.is_sampled()};
  for (std::size_t rate = 0; report.keys != 0 && rate < first.rule.rates.size(); ++rate) {
    const std::uint32_t window_s = first.rule.rates[rate].window_s;
    const bool is_shared = std::all_of(definitions_.begin(), definitions_.end(), [&](const policy::Bucket* bucket) {
      return bucket->rule.rates[rate].window_s == window_s;
    });
    report.headroom.push_back({is_shared ? window_s : 0, peaks_.highest(rate), peaks_.highest_but_one_in_1000(rate)});
  }
  return report;
}

}  // namespace throttlegate::tools::replay

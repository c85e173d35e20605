#include "throttlegate/telemetry/refused_keys.hpp"

#include <gtest/gtest.h>

#include "throttlegate/telemetry/metrics.hpp"

namespace throttlegate::telemetry {
namespace {

std::string ranking(const Metrics& metrics, std::size_t most = 10) {
  std::string text;
  for (const RefusedKey& entry : metrics.most_refused(most)) {
    text += entry.bucket + "/" + entry.key + "=" + std::to_string(entry.refusals) + " ";
  }
  return text;
}

TEST(RefusedKeys, AreSummedOverWorkersAndFadeAway) {
  Metrics metrics;
  for (WorkerMetrics* worker : {&metrics.add_worker(), &metrics.add_worker()}) {
    for (const char* key : {"x", "y", "y", "y", "y"}) worker->count_refusal("a", key);
    for (const char* key : {"y", "y"}) worker->count_refusal("b", key);
  }
  EXPECT_EQ(ranking(metrics), "a/y=8 b/y=4 a/x=2 ");
  EXPECT_EQ(ranking(metrics, 1), "a/y=8 ");
  metrics.fade_refusals();
  EXPECT_EQ(ranking(metrics), "a/y=4 b/y=2 ");
  metrics.forget_refusals("a", "y");
  metrics.forget_refusals("b", "never seen");
  EXPECT_EQ(ranking(metrics), "b/y=2 ");
}

TEST(RefusedKeys, AFloodOfNewKeysNeitherHidesAHeavyOneNorGrowsTheTable) {
  Metrics metrics;
  WorkerMetrics& worker = metrics.add_worker();
  for (int i = 0; i < 100'000; ++i) {
    if (i % 50 == 0) worker.count_refusal("b", "heavy");
    worker.count_refusal("b", std::to_string(i));
  }
  const std::vector<RefusedKey> keys = metrics.most_refused(100'000);
  EXPECT_EQ(keys.size(), 512U);
  EXPECT_EQ(keys[0].key, "heavy");
  EXPECT_GT(keys[0].refusals, 1900U);
  EXPECT_LE(keys[0].refusals, 2000U);
  EXPECT_EQ(keys[1].refusals, 1U);
}

TEST(RefusedKeys, KeepOnlyTheBeginningOfALongKey) {
  Metrics metrics;
  metrics.add_worker().count_refusal("b", std::string(10'000, 'k'));
  const RefusedKey entry = metrics.most_refused(1).at(0);
  EXPECT_EQ(entry.key.size(), RefusedKeys::longest_key);
  EXPECT_TRUE(entry.is_cut);
}

}  // namespace
}  // namespace throttlegate::telemetry

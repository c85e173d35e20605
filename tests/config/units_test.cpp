#include "throttlegate/config/units.hpp"

#include <gtest/gtest.h>

#include <utility>

namespace throttlegate::config {
namespace {

template <class T>
using Cases = std::initializer_list<std::pair<std::string_view, T>>;

TEST(Rates, MeanWhatTheySay) {
  for (const auto& [text, expected] : Cases<limit::Rate>{{"60/min", {60, 60}},
                                                         {"50/hour", {50, 3600}},
                                                         {"100/day", {100, 86400}},
                                                         {"5/s", {5, 1}},
                                                         {"10/10min", {10, 600}},
                                                         {"3/90s", {3, 90}},
                                                         {"60 / minute", {60, 60}},
                                                         {"60/m", {60, 60}},
                                                         {"60 Per Minute", {60, 60}},
                                                         {"1000/Hour", {1000, 3600}},
                                                         {"10r/s", {10, 1}},
                                                         {"5 requests per 2 hours", {5, 7200}},
                                                         {"7/1.5min", {7, 90}},
                                                         {"1/week", {1, 604800}}}) {
    const auto rate = parse_rate(text);
    ASSERT_TRUE(rate) << text;
    EXPECT_EQ(*rate, expected) << text;
    EXPECT_EQ(*parse_rate(describe_rate(*rate)), expected) << text;
  }
}

TEST(Rates, AreRefusedWhenInDoubt) {
  for (const auto& [text, cause] : Cases<std::string_view>{{"60/M", "minutes or months"},
                                                           {"60/month", "30days"},
                                                           {"60", "no window"},
                                                           {"60/60", "no unit"},
                                                           {"1,000/min", "digits only"},
                                                           {"1.000/min", "digits only"},
                                                           {"1.5/min", "3/2min"},
                                                           {"0/min", "limit of 0"},
                                                           {"-1/min", "number of requests"},
                                                           {"5/500ms", "under a second"},
                                                           {"5/0s", "under a second"},
                                                           {"5/1.5s", "whole number of seconds"},
                                                           {"5/367d", "366"},
                                                           {"5/99999999999999999999d", "366"},
                                                           {"99999999999/s", "at most"},
                                                           {"5/min, 50/hour", "as a list"},
                                                           {"60/fortnite", "fortnite"}}) {
    const auto rate = parse_rate(text);
    ASSERT_FALSE(rate) << text;
    EXPECT_NE(rate.error().message.find(cause), std::string::npos) << rate.error().message;
  }
}

TEST(Durations, NeedAUnitUnlessZero) {
  for (const auto& [text, ms] : Cases<int>{{"0", 0}, {"100ms", 100}, {"1.5s", 1500}, {"16 minutes", 960'000}}) {
    EXPECT_EQ(parse_duration(text)->count(), ms) << text;
  }
  for (const char* text : {"", "10", "s", "-1s", "1h30m", "1M", "1.000s", "400d"}) {
    EXPECT_FALSE(parse_duration(text)) << text;
  }
}

TEST(Sizes, TellBinaryFromDecimal) {
  for (const auto& [text, bytes] : Cases<std::uint64_t>{{"512", 512},
                                                        {"32KiB", 32768},
                                                        {"32k", 32768},
                                                        {"10 MB", 10'000'000},
                                                        {"1.5MiB", 1'572'864},
                                                        {"1GiB", 1 << 30}}) {
    EXPECT_EQ(*parse_size(text), bytes) << text;
  }
  for (const char* text : {"", "1.5", "MiB", "1,000", "3 parsecs", "99999999999TiB"}) {
    EXPECT_FALSE(parse_size(text)) << text;
  }
}

}  // namespace
}  // namespace throttlegate::config

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <vector>

#include "limit/window.hpp"

namespace throttlegate::limit {
namespace {

using namespace std::chrono_literals;

TEST(FixedWindow, ALaggingThreadIsTreatedAsAtTheStart) {
  Window window({1, 60});
  window.charge(start);
  const Tally tally = window.charge(start - 2s).tallies[0];
  EXPECT_EQ(tally.retry_after_s, 60U);
  EXPECT_EQ(tally.reset_s, start_s + 60);
}

TEST(FixedWindow, AClockThatStepsBackKeepsTheCountAndCostsOneWindowAtMost) {
  Window window({1, 60});
  window.charge(start);
  EXPECT_EQ(window.charge(start - 1h).tallies[0].retry_after_s, 60U);
  EXPECT_EQ(window.charge(start - 1h + 59s).tallies[0].retry_after_s, 1U);
  EXPECT_EQ(window.charge(start - 1h + 60s).outcome, Outcome::charged);
}

TEST(FixedWindow, TheLargestValuesDoNotOverflow) {
  Window window({max_limit, max_window_s});
  EXPECT_EQ(window.charge(start, max_limit).outcome, Outcome::charged);
  EXPECT_EQ(window.charge(start, 0xFFFFFFFF).tallies[0].retry_after_s, max_window_s);
}

TEST(FixedWindow, ACostOfNothingOrAboveTheLimitOpensNoWindow) {
  Window window({2, 60});
  EXPECT_EQ(window.charge(start, 0).outcome, Outcome::charged);
  EXPECT_EQ(window.charge(start, 3).tallies[0].retry_after_s, 60U);
  EXPECT_EQ(window.counter, Counter{});
}

TEST(FixedWindow, AgreesWithAPlainModel) {
  EXPECT_TRUE(rc::check([] {
    const Rate rate{pick_up_to(6), pick_up_to(4)};
    Window window(rate);
    base::Time now = start;

    base::Time end;
    std::uint32_t count = 0;
    int windows_opened = 0;
    std::vector<std::pair<Step, int>> held;

    for (int turn = 0; turn < 80; ++turn) {
      now += 125ms * pick(0, 5);
      if (now >= end) count = 0;
      if (!held.empty() && pick(0, 3) == 0) {
        const auto taken = held.begin() + pick(0, static_cast<int>(held.size()) - 1);
        window.give_back(taken->first, now);
        if (taken->second == windows_opened && count > 0) count -= taken->first.cost;
        held.erase(taken);
        continue;
      }
      const Step step = window.charge(now, pick_up_to(rate.limit));
      if (count + step.cost <= rate.limit) {
        if (count == 0) {
          end = std::chrono::floor<std::chrono::seconds>(now) + std::chrono::seconds(rate.window_s);
          ++windows_opened;
        }
        count += step.cost;
        held.emplace_back(step, windows_opened);
        RC_ASSERT(step.outcome == Outcome::charged);
      } else {
        RC_ASSERT(step.outcome == Outcome::refused);
        RC_ASSERT(step.tallies[0].retry_after_s == std::chrono::ceil<std::chrono::seconds>(end - now).count());
      }
      RC_ASSERT(step.tallies[0].count == count);
      RC_ASSERT(step.tallies[0].reset_s == base::unix_seconds(end));
    }
  }));
}

TEST(FixedWindow, WhateverTheClockDoesAWaitIsBoundedAndEnough) {
  EXPECT_TRUE(rc::check([] {
    const Rate rate{pick_up_to(3), pick_up_to(20)};
    Window window(rate);
    base::Time now = start;
    for (int turn = 0; turn < 80; ++turn) {
      now += 250ms * pick(-30, 30);
      const Step step = window.charge(now, pick_up_to(rate.limit));
      RC_ASSERT(window.counter.count <= rate.limit);
      if (step.outcome == Outcome::charged) continue;

      const std::chrono::seconds wait(step.tallies[0].retry_after_s);
      RC_ASSERT(wait.count() >= 1);
      RC_ASSERT(wait.count() <= rate.window_s);
      // A lagging thread's wait runs from the window's start, which the true time has passed.
      const base::Time opened(std::chrono::seconds(step.tallies[0].reset_s - rate.window_s));
      RC_ASSERT(opened <= now + clock_slack);
      Window later = window;
      RC_ASSERT(later.charge(std::max(now, opened) + wait, step.cost).outcome == Outcome::charged);
    }
  }));
}

}  // namespace
}  // namespace throttlegate::limit

#include "throttlegate/limit/chain.hpp"

#include <array>

#include "throttlegate/limit/fixed_window.hpp"

namespace throttlegate::limit {
namespace {

/// Calls `visit(step, index of the rate, counter)` for every rate of every step.
template <class StepType, class Visit>
void for_each_rate(std::span<StepType> steps, Counters counters, const Visit& visit) {
  std::size_t next = 0;
  for (StepType& step : steps) {
    for (std::size_t rate = 0; rate < step.rule->rates.size(); ++rate) visit(step, rate, *counters[next++]);
  }
}

/// Charges all of a bucket's rates, or none.
Outcome charge_step(Step& step, Counters counters, base::Time now) noexcept {
  const std::vector<Rate>& rates = step.rule->rates;
  bool fits = true;
  for (std::size_t i = 0; i < rates.size(); ++i) {
    step.tallies[i] = fixed_window::assess(*counters[i], rates[i], step.cost, now);
    fits = fits && step.tallies[i].retry_after_s == 0;
  }
  if (!fits) return Outcome::refused;

  for (std::size_t i = 0; i < rates.size(); ++i) {
    *counters[i] = fixed_window::charged(*counters[i], rates[i], step.cost, now);
  }
  return Outcome::charged;
}

/// Charges all of a run of joined steps, or none. The steps charge as they go, so that one sees another's charge on
/// a counter that they share, and a refusal puts everything back.
bool charge_run(std::span<Step> run, Counters counters, base::Time now) noexcept {
  std::array<Counter, max_counters> before;
  for (std::size_t i = 0; i < counters.size(); ++i) before[i] = *counters[i];

  bool admitted = true;
  Counters rest = counters;
  for (Step& step : run) {
    step.outcome = charge_step(step, rest, now);
    admitted = admitted && step.outcome == Outcome::charged;
    rest = rest.subspan(step.rule->rates.size());
  }
  if (admitted) return true;

  for (std::size_t i = 0; i < counters.size(); ++i) *counters[i] = before[i];
  for (Step& step : run) {
    if (step.outcome == Outcome::charged) step.outcome = Outcome::spared;
  }
  return false;
}

void charge_runs(std::span<Step> steps, Counters counters, base::Time now) noexcept {
  while (!steps.empty()) {
    std::size_t length = 0;
    std::size_t rates = 0;
    do {
      rates += steps[length++].rule->rates.size();
    } while (length < steps.size() && steps[length].joins_previous);

    if (!charge_run(steps.first(length), counters.first(rates), now)) return;
    steps = steps.subspan(length);
    counters = counters.subspan(rates);
  }
}

}  // namespace

void charge(std::span<Step> steps, Counters counters, base::Time now) noexcept {
  for (Counter* counter : counters) *counter = fixed_window::settled(*counter, now);
  for (Step& step : steps) step.outcome = Outcome::not_reached;
  charge_runs(steps, counters, now);

  for_each_rate(steps, counters, [](Step& step, std::size_t rate, const Counter& counter) {
    Tally& tally = step.tallies[rate];
    if (step.outcome == Outcome::not_reached) {
      tally = {};
    } else if (tally.retry_after_s != 0) {
      tally.count = counter.count;
    } else {
      tally = fixed_window::read(counter);
      if (step.outcome == Outcome::charged) tally.receipt = fixed_window::receipt(counter);
    }
  });
}

void give_back(std::span<const Step> steps, Counters counters, base::Time now) noexcept {
  for_each_rate(steps, counters, [now](const Step& step, std::size_t rate, Counter& counter) {
    counter = fixed_window::settled(fixed_window::given_back(counter, step.cost, step.tallies[rate].receipt), now);
  });
}

void read(std::span<Step> steps, Counters counters, base::Time now) noexcept {
  for_each_rate(steps, counters, [now](Step& step, std::size_t rate, const Counter& counter) {
    step.tallies[rate] = fixed_window::read(fixed_window::settled(counter, now));
  });
}

std::int64_t expiry_s(const Counter& counter) noexcept { return fixed_window::end_s(counter); }

}  // namespace throttlegate::limit

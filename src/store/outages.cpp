#include "throttlegate/store/outages.hpp"

#include <algorithm>
#include <utility>

#include "throttlegate/base/digest.hpp"

namespace throttlegate::store {

bool Outages::is_degraded() const {
  const std::lock_guard lock(mutex_);
  return failing_ != 0;
}

std::uint64_t Outages::count() const {
  const std::lock_guard lock(mutex_);
  return count_;
}

std::string Outages::reason() const {
  const std::lock_guard lock(mutex_);
  return reason_;
}

void Outages::add_failing(std::string_view reason) {
  const std::lock_guard lock(mutex_);
  if (failing_++ != 0) return;
  ++count_;
  reason_ = reason;
  since_ = net::now();
  log_.write(telemetry::Level::error, "ratelimit.degraded",
             {{"store", name_of(settings_.type)}, {"on_error", name_of(settings_.on_error)}, {"error", reason}});
}

void Outages::remove_failing(bool has_recovered) {
  const std::lock_guard lock(mutex_);
  if (--failing_ != 0) return;
  reason_.clear();
  if (!has_recovered) return;
  log_.write(telemetry::Level::warn, "ratelimit.recovered",
             {{"store", name_of(settings_.type)}, {"outage_ms", (net::now() - since_) / base::Duration(1)}});
}

Breaker::~Breaker() {
  if (is_open()) outages_.remove_failing(false);
}

void Breaker::trip(std::string_view reason) {
  constexpr std::uint64_t first_delay_ms = 50;
  constexpr std::uint64_t longest_delay_ms = 2000;
  if (!is_open()) outages_.add_failing(reason);
  const std::uint64_t delay_ms = std::min(first_delay_ms << failures_, longest_delay_ms);
  if (failures_ == 0 || delay_ms < longest_delay_ms) ++failures_;
  retry_at_ = net::now() + base::Duration(delay_ms - base::random_hash_key()[0] % (delay_ms / 2));
}

void Breaker::close() {
  if (std::exchange(failures_, 0) != 0) outages_.remove_failing(true);
}

}  // namespace throttlegate::store

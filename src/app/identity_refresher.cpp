#include "identity_refresher.hpp"

#include <algorithm>
#include <utility>

#include "throttlegate/config/tenant_profiles.hpp"

namespace throttlegate::app {
namespace {

constexpr base::Duration first_jwks_retry = std::chrono::seconds(1);
constexpr base::Duration longest_jwks_retry = std::chrono::seconds(30);
constexpr base::Duration unknown_key_pause = std::chrono::seconds(10);
constexpr base::Duration profiles_poll = std::chrono::milliseconds(200);

/// Without the query, which may hold an API key.
std::string shown_url(const base::Url& url) {
  return (url.tls ? "https://" : "http://") + url.authority() + url.target.substr(0, url.target.find('?'));
}

base::Result<identity::KeySet> keys_in(const base::Result<net::Fetched>& answer) {
  if (!answer) return answer.error();
  if (answer->status != 200) return base::Error{"the answer has status " + std::to_string(answer->status)};
  return identity::KeySet::from_jwks(answer->body);
}

}  // namespace

IdentityRefresher::IdentityRefresher(net::Loop& loop, telemetry::Log& log, std::atomic<bool>& unknown_key_seen,
                                     std::function<void()> on_change)
    : loop_(loop), log_(log), unknown_key_seen_(unknown_key_seen), on_change_(std::move(on_change)) {}

void IdentityRefresher::follow(const config::Config& config) {
  follow_jwks(config.rules.identity.jwks);
  follow_profiles(config.rules.identity);
}

void IdentityRefresher::apply_to(policy::IdentityRules& rules) const {
  if (rules.jwks && jwks_ && rules.jwks->url == jwks_->url) rules.keys = keys_;
  if (!profiles_file_.empty() && rules.tenant_profiles_file == profiles_file_) rules.tenant_profiles = profiles_;
}

void IdentityRefresher::follow_jwks(const std::optional<policy::JwksSource>& source) {
  if (source == jwks_) return;
  if (!source || !jwks_ || source->url != jwks_->url) {
    keys_.reset();
    document_.clear();
    is_settled_ = !source;
  }
  jwks_ = source;
  next_fetch_ = {};
  retry_delay_ = {};
  if (jwks_ && !std::exchange(is_keeping_keys_, true)) loop_.spawn(keep_keys_fresh());
}

net::Task<> IdentityRefresher::keep_keys_fresh() {
  net::Waker waker(loop_);
  co_await waker.yield();
  while (jwks_) {
    if (!claim_fetch(net::now())) {
      co_await waker.wait_until(net::now() + base::Duration(1));
      continue;
    }
    const policy::JwksSource source = *jwks_;
    net::FetchRequest request;
    request.url = source.url;
    request.fields = "Accept: application/jwk-set+json, application/json\r\n";
    request.ca_pem = source.ca_pem;
    const auto answer = co_await net::fetch(loop_, request);
    if (jwks_ != source) continue;
    const bool has_new_keys = take_keys(answer);
    if (!std::exchange(is_settled_, true) || has_new_keys) on_change_();
  }
  is_keeping_keys_ = false;
}

bool IdentityRefresher::claim_fetch(net::Instant now) {
  // A sighting during the pause waits for its end, so a real rotation is not lost among invented key ids.
  if (now >= next_early_fetch_ && unknown_key_seen_.exchange(false, std::memory_order_relaxed)) {
    next_early_fetch_ = now + unknown_key_pause;
    return true;
  }
  return now >= next_fetch_;
}

bool IdentityRefresher::take_keys(const base::Result<net::Fetched>& answer) {
  auto keys = keys_in(answer);
  if (!keys) {
    note_failure(keys.error());
    return false;
  }
  const bool is_new = answer->body != document_;
  const bool has_recovered = std::exchange(retry_delay_, {}) != base::Duration::zero();
  next_fetch_ = net::now() + jwks_->refresh;
  log_.write(is_new || has_recovered ? telemetry::Level::info : telemetry::Level::debug, "jwks.refreshed",
             {{"url", shown_url(jwks_->url)}, {"keys", keys->size()}, {"changed", is_new}});
  // Publishing the same keys again would empty every worker's cache.
  if (!is_new) return false;
  document_ = answer->body;
  keys_ = std::make_shared<const identity::KeySet>(*std::move(keys));
  return true;
}

void IdentityRefresher::note_failure(const base::Error& problem) {
  retry_delay_ = std::clamp(2 * retry_delay_, first_jwks_retry, longest_jwks_retry);
  next_fetch_ = net::now() + retry_delay_;
  log_.write(telemetry::Level::warn, "jwks.failed",
             {{"url", shown_url(jwks_->url)},
              {"error", problem.message},
              {"keys_kept", keys_ ? keys_->size() : 0},
              {"retry_s", std::chrono::floor<std::chrono::seconds>(retry_delay_).count()}});
}

void IdentityRefresher::follow_profiles(const policy::IdentityRules& rules) {
  const bool is_same_file = std::exchange(profiles_file_, rules.tenant_profiles_file) == rules.tenant_profiles_file;
  if (!is_same_file) profiles_ = rules.tenant_profiles;
  if (profiles_file_.empty()) return watch_.watch({});
  watch_.watch({profiles_file_});
  // The file may have changed between the config's reading of it and the start of the watch.
  if (auto profiles = config::load_tenant_profiles(profiles_file_)) (void)take_profiles(*std::move(profiles));
  if (!std::exchange(is_keeping_profiles_, true)) loop_.spawn(keep_profiles_fresh());
}

net::Task<> IdentityRefresher::keep_profiles_fresh() {
  while (!profiles_file_.empty()) {
    co_await net::sleep_for(loop_, profiles_poll);
    if (!watch_.poll() || profiles_file_.empty()) continue;
    auto profiles = config::load_tenant_profiles(profiles_file_);
    if (!profiles) {
      log_.write(telemetry::Level::warn, "profiles.rejected",
                 {{"file", profiles_file_}, {"error", profiles.error().message}});
      continue;
    }
    if (take_profiles(*std::move(profiles))) on_change_();
    log_.write(telemetry::Level::info, "profiles.reloaded", {{"file", profiles_file_}, {"tenants", profiles_->size()}});
  }
  is_keeping_profiles_ = false;
}

bool IdentityRefresher::take_profiles(policy::TenantProfiles profiles) {
  if (profiles_ && *profiles_ == profiles) return false;
  profiles_ = std::make_shared<const policy::TenantProfiles>(std::move(profiles));
  return true;
}

}  // namespace throttlegate::app

#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "file_watch.hpp"
#include "throttlegate/config/config.hpp"
#include "throttlegate/net/fetch.hpp"
#include "throttlegate/net/loop.hpp"
#include "throttlegate/telemetry/log.hpp"

namespace throttlegate::app {

/// Keeps what changes without a reload up to date: the JWKS and the tenants' profiles. It belongs to the loop's
/// thread, and must outlive the loop's run().
class IdentityRefresher {
 public:
  /// Any thread may set `unknown_key_seen`. `on_change` is called from the loop, never from follow(), when apply_to()
  /// or is_settled() has a new answer.
  IdentityRefresher(net::Loop& loop, telemetry::Log& log, std::atomic<bool>& unknown_key_seen,
                    std::function<void()> on_change);
  IdentityRefresher(const IdentityRefresher&) = delete;
  IdentityRefresher& operator=(const IdentityRefresher&) = delete;

  /// At the start and after each reload. The keys stay if the URL does.
  void follow(const config::Config& config);

  /// For a copy of the rules that are followed.
  void apply_to(policy::IdentityRules& rules) const;

  /// Whether the first fetch has ended, either way, or none is needed.
  [[nodiscard]] bool is_settled() const noexcept { return is_settled_; }

 private:
  void follow_jwks(const std::optional<policy::JwksSource>& source);
  void follow_profiles(const policy::IdentityRules& rules);
  net::Task<> keep_keys_fresh();
  net::Task<> keep_profiles_fresh();
  [[nodiscard]] bool claim_fetch(net::Instant now);

  /// These two return whether anything changed.
  [[nodiscard]] bool take_keys(const base::Result<net::Fetched>& answer);
  [[nodiscard]] bool take_profiles(policy::TenantProfiles profiles);
  void note_failure(const base::Error& problem);

  net::Loop& loop_;
  telemetry::Log& log_;
  std::atomic<bool>& unknown_key_seen_;
  std::function<void()> on_change_;

  std::optional<policy::JwksSource> jwks_;
  std::shared_ptr<const identity::KeySet> keys_;
  std::string document_;  ///< What `keys_` was made from.
  net::Instant next_fetch_;
  net::Instant next_early_fetch_;
  base::Duration retry_delay_{};
  bool is_settled_ = true;
  bool is_keeping_keys_ = false;

  std::string profiles_file_;
  std::shared_ptr<const policy::TenantProfiles> profiles_;
  FileWatch watch_;
  bool is_keeping_profiles_ = false;
};

}  // namespace throttlegate::app

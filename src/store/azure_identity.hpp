#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "azure_token.hpp"
#include "throttlegate/net/loop.hpp"
#include "throttlegate/telemetry/log.hpp"

namespace throttlegate::store {

/// Keeps a token of this host's managed identity fresh, in the background. It must outlive the loop's run().
class AzureIdentity {
 public:
  /// The arguments of Redis's AUTH.
  struct Credentials {
    std::string user;
    std::string password;
  };

  /// Throws, with a message for the operator, if the host's environment variables cannot be used.
  AzureIdentity(net::Loop& control, telemetry::Log& log);
  AzureIdentity(const AzureIdentity&) = delete;
  AzureIdentity& operator=(const AzureIdentity&) = delete;

  /// Null until the first token, and another pointer only for another token. Thread-safe.
  [[nodiscard]] std::shared_ptr<const Credentials> current() const;

 private:
  net::Task<> keep_fresh();
  net::Task<base::Result<azure::Token>> fetch_token();

  /// These two return how long to wait before asking again.
  [[nodiscard]] base::Duration take(const azure::Token& token);
  [[nodiscard]] base::Duration note_failure(const base::Error& problem);

  net::Loop& loop_;
  telemetry::Log& log_;
  azure::TokenSource source_;
  base::Duration retry_delay_{};
  mutable std::mutex mutex_;
  std::shared_ptr<const Credentials> current_;
};

}  // namespace throttlegate::store

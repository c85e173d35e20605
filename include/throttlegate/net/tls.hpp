#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "throttlegate/base/result.hpp"

struct ssl_st;
struct ssl_ctx_st;

namespace throttlegate::net {

struct FreeTls {
  void operator()(ssl_st* session) const noexcept;
};

using TlsSession = std::unique_ptr<ssl_st, FreeTls>;

/// The settings of one side of TLS 1.2 and 1.3. Copies share them, and any thread may make sessions.
class TlsContext {
 public:
  [[nodiscard]] static base::Result<TlsContext> server(std::string_view chain_pem, std::string_view key_pem);

  /// Verifies servers against `ca_pem`, or the system's authorities if that is empty.
  [[nodiscard]] static base::Result<TlsContext> client(std::string_view ca_pem);

  [[nodiscard]] TlsSession accept() const;

  /// `host` is the name or address that the certificate must have; a name is also sent as SNI.
  [[nodiscard]] TlsSession connect(const std::string& host) const;

 private:
  explicit TlsContext(ssl_ctx_st* context);
  [[nodiscard]] TlsSession new_session() const;

  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace throttlegate::net

#pragma once

#include <openssl/err.h>

#include <string>

namespace throttlegate::net {

/// Takes the first error from this thread's OpenSSL queue.
[[nodiscard]] inline std::string take_tls_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "the connection closed";
}

}  // namespace throttlegate::net

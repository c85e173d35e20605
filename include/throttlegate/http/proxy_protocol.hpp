#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "throttlegate/base/address.hpp"

namespace throttlegate::http {

/// The most that a reader must hold before the header is complete or invalid.
inline constexpr std::size_t max_proxy_header_bytes = 4096;

/// What a load balancer says of a connection, ahead of the client's first byte.
struct ProxyHeader {
  enum class State { incomplete, invalid, complete };

  State state = State::incomplete;
  std::size_t size = 0;                 ///< Of a complete header; the client's bytes follow it.
  std::optional<base::Address> source;  ///< None where the header names no IP client, as for a health check.
};

/// Reads version 1 or 2 of HAProxy's PROXY protocol from all the bytes received so far.
/// The answer is `invalid` as soon as they cannot be the start of a header.
[[nodiscard]] ProxyHeader parse_proxy_header(std::string_view received) noexcept;

}  // namespace throttlegate::http

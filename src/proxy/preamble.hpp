#pragma once

#include "throttlegate/http/proxy_protocol.hpp"
#include "throttlegate/net/stream.hpp"

namespace throttlegate::proxy {

/// Reads a PROXY protocol header and not a byte more, since TLS may follow. It is `incomplete` if the peer closed or
/// the deadline passed first.
net::Task<http::ProxyHeader> read_proxy_header(net::Waker& waker, net::Stream& stream, net::Instant deadline);

}  // namespace throttlegate::proxy

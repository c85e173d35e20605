// The input is the first bytes of a connection.

#include "throttlegate/http/proxy_protocol.hpp"

#include "targets.hpp"

namespace throttlegate::fuzz {

void check_proxy_protocol(std::string_view input) {
  using State = http::ProxyHeader::State;
  const http::ProxyHeader whole = http::parse_proxy_header(input);
  require(whole.state != State::incomplete || input.size() < http::max_proxy_header_bytes, "the wait is bounded");
  require(whole.state == State::complete || !whole.source, "only a complete header names a client");

  std::size_t size = 0;
  http::ProxyHeader first;
  while (first.state == State::incomplete && size < input.size()) {
    first = http::parse_proxy_header(input.substr(0, ++size));
  }
  require(first.state == whole.state && first.size == whole.size && first.source == whole.source,
          "a header reads alike however it is split");
  require(whole.state != State::complete || whole.size == size, "a header takes none of the client's bytes");
}

}  // namespace throttlegate::fuzz

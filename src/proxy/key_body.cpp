#include "exchange.hpp"
#include "heads.hpp"

namespace throttlegate::proxy {

/// The raw bytes stay in the inbox, so the relay that follows finds the body as it arrived.
net::Task<Exchange::Mishap> Exchange::read_body_for_key(std::optional<std::string_view>& body) {
  if (request_.body.length > policy::max_key_body_bytes) co_return Mishap::none;
  const base::Duration stall = config_.http.timeouts.body;
  if (std::exchange(awaits_continue_, false)) {
    space_.to_client.text().append(continue_head);
    const bool sent = co_await net::send_all(client_.waker, client_.stream, space_.to_client, stall);
    if (!sent) co_return Mishap::client_left;
  }

  space_.key_body.clear();
  http::BodyDecoder decoder(request_.body);
  for (std::size_t decoded = 0; !decoder.done();) {
    std::string_view input = space_.from_client.data().substr(decoded);
    if (input.empty()) {
      const net::Io result =
          co_await net::receive(client_.waker, client_.stream, space_.from_client, net::now() + stall);
      if (result != net::Io::moved)
        co_return result == net::Io::blocked ? Mishap::client_stalled : Mishap::body_malformed;
      continue;
    }
    space_.key_body.append(decoder.next(input));
    decoded = space_.from_client.data().size() - input.size();
    if (decoder.failed()) co_return Mishap::body_malformed;
    if (space_.key_body.size() > policy::max_key_body_bytes) co_return Mishap::none;
  }
  body = space_.key_body;
  co_return Mishap::none;
}

}  // namespace throttlegate::proxy

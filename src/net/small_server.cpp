#include "throttlegate/net/small_server.hpp"

#include "throttlegate/base/scoped_count.hpp"
#include "throttlegate/net/message_reader.hpp"

namespace throttlegate::net {
namespace {

constexpr std::chrono::seconds request_timeout{10};
constexpr std::size_t kept_body_bytes = std::size_t{64} << 10;

}  // namespace

SmallServer::SmallServer(Loop& loop, Descriptor socket, std::size_t max_connections, Handler handler)
    : loop_(loop),
      max_connections_(max_connections),
      handler_(std::move(handler)),
      acceptor_(loop, std::move(socket), [this](Descriptor connection, const base::Peer& peer) {
        if (connections_ < max_connections_) loop_.spawn(serve(std::move(connection), peer));
      }) {
  loop.spawn(acceptor_.run());
}

Task<> SmallServer::serve(Descriptor socket, base::Peer peer) {
  const base::ScopedCount counted(connections_);

  Waker waker(loop_);
  Stream stream(waker, std::move(socket));
  Inbox inbox;
  Outbox outbox;
  std::string head_text;
  Request request{.peer = peer};
  http::Reply reply;

  for (bool keep_alive = true; keep_alive;) {
    MessageReader reader(waker, stream, inbox, now() + request_timeout);
    const auto scanned = co_await reader.read_head(http::HeadScanner::Kind::request, head_text);
    if (!scanned) co_return;
    const http::Fault fault = *scanned != http::Fault::none ? *scanned : http::parse_request(head_text, request.head);

    if (fault == http::Fault::none) {
      const auto body_bytes = co_await reader.read_body(request.head.body, kept_body_bytes, request.body);
      if (!body_bytes) co_return;
      request.body_bytes = *body_bytes;
      reply.reset(200);
      co_await handler_(request, reply);
    } else {
      reply.set_message(static_cast<unsigned>(fault));
    }

    keep_alive = fault == http::Fault::none && request.head.keep_alive && request.head.http_1_1;
    http::append_reply(outbox.text(), reply, fault == http::Fault::none && request.head.method == "HEAD",
                       keep_alive ? http::Persistence::implied : http::Persistence::close, base::now());
    const bool sent = co_await send_all(waker, stream, outbox, request_timeout);
    if (!sent) co_return;
    co_await waker.yield();
  }
}

}  // namespace throttlegate::net

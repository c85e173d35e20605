#include "connection.hpp"

#include <algorithm>

#include "events.hpp"
#include "preamble.hpp"
#include "throttlegate/base/scoped_count.hpp"

namespace throttlegate::proxy {
namespace {

using namespace std::chrono_literals;

/// A client that has just connected is about to send a request, so a drain waits this long for it.
constexpr auto drain_grace = 1s;

constexpr auto linger_stall = 2s;
constexpr auto max_linger = 30s;

/// Connections over a limit are told so, but only this many a worker are waited for, and only this long.
constexpr std::size_t max_being_turned_away = 16;
constexpr auto turn_away_patience = 1s;

constexpr unsigned pipelined_requests_per_turn = 16;

}  // namespace

Connection::Connection(Context& context, net::Descriptor socket, const base::Peer& peer)
    : context_(context),
      waker_(context.loop),
      stream_(waker_, std::move(socket)),
      client_{.waker = waker_, .stream = stream_, .peer = peer},
      seat_(context.shared.census),
      idle_since_(net::now()),
      from_trusted_proxy_(config().rules.client.trusts(peer)) {
  context.metrics.connections_opened.add();
}

Connection::~Connection() {
  context_.metrics.connections_closed.add();
  context_.workspaces.put_back(std::move(workspace_));
}

net::Instant Connection::idle_deadline() const noexcept {
  if (context_.draining) return requests_ == 0 ? idle_since_ + drain_grace : idle_since_;
  const config::Timeouts& timeouts = config().http.timeouts;
  // A load balancer must be the one to close, or it sends a request into a closing connection.
  if (from_trusted_proxy_) return idle_since_ + timeouts.trusted_idle;
  return idle_since_ + (requests_ == 0 ? timeouts.header : timeouts.idle);
}

net::Io Connection::read_more() {
  if (!stream_.poll_readable()) return net::Io::blocked;
  if (!workspace_) workspace_ = context_.workspaces.take();
  return workspace_->from_client.fill(stream_);
}

net::Task<> Connection::serve(std::size_t entrance) {
  // A copy, since a reload may come while the connection is set up.
  const Entrance door = context_.generation->snapshot.entrances[entrance];
  const net::Instant deadline = net::now() + config().http.timeouts.header;
  if (!seat_.join_total(context_.generation->snapshot.max_connections)) {
    // There is no saying so over TLS without first waiting for the PROXY header.
    if (!door.proxy_protocol || !door.tls) co_await turn_away("http.max_connections", door.tls);
    co_return;
  }
  if (door.proxy_protocol) {
    const bool known = co_await learn_real_peer(deadline);
    if (!known) co_return;
  }

  const policy::ClientRules& rules = config().rules.client;
  const bool is_exempt = client_.peer.is_unix || rules.trusts(client_.peer);
  if (!is_exempt && !seat_.join_address(client_.peer.address.with_ipv6_prefix(rules.ipv6_prefix),
                                        config().http.max_connections_per_ip)) {
    co_return co_await turn_away("http.max_connections_per_ip", door.tls);
  }
  if (door.tls) {
    const bool spoke = co_await await_first_byte(deadline);
    if (!spoke) co_return;
    const auto failure = co_await stream_.start_tls(waker_, door.tls->accept(), deadline);
    if (failure) co_return;
  }
  co_await serve_requests();
}

/// A peer that has not begun its PROXY header or its handshake is idle, and must not hold up a drain.
net::Task<bool> Connection::await_first_byte(net::Instant deadline) {
  while (stream_.peek() == net::Io::blocked) {
    if (context_.draining) deadline = std::min(deadline, idle_deadline());
    if (net::now() >= deadline) co_return false;
    stream_.watch().await(net::Direction::read);
    co_await waker_.wait_until(deadline);
  }
  co_return true;
}

net::Task<bool> Connection::learn_real_peer(net::Instant deadline) {
  constexpr std::string_view event = "proxy_protocol.refused";
  if (!from_trusted_proxy_) {
    report_refused_connection(context_, event, client_.peer, "the peer is not in http.trusted_proxies");
    co_return false;
  }
  const bool spoke = co_await await_first_byte(deadline);
  if (!spoke) co_return false;
  const http::ProxyHeader header = co_await read_proxy_header(waker_, stream_, deadline);
  if (header.state == http::ProxyHeader::State::invalid) {
    report_refused_connection(context_, event, client_.peer, "the peer sent no valid PROXY protocol header");
  }
  if (header.source) client_.peer = {*header.source};
  // An L4 balancer relays a client's own connection, which gets a client's timeouts.
  from_trusted_proxy_ = config().rules.client.trusts(client_.peer);
  co_return header.state == http::ProxyHeader::State::complete;
}

net::Task<> Connection::turn_away(std::string_view setting, std::optional<net::TlsContext> tls) {
  seat_.leave();
  report_refused_connection(context_, "connections.refused", client_.peer, setting);
  const base::ScopedCount waiting(context_.being_turned_away);
  const base::Duration patience = context_.being_turned_away <= max_being_turned_away ? turn_away_patience : 0s;
  if (tls) {
    if (patience == 0s) co_return;
    const auto failure = co_await stream_.start_tls(waker_, tls->accept(), net::now() + patience);
    if (failure) co_return;
  }
  http::Reply reply;
  reply.set_message(503);
  http::append_field(reply.fields, "Retry-After", 1);
  net::Outbox outbox;
  http::append_reply(outbox.text(), reply, false, http::Persistence::close, base::now());
  co_await net::send_all(waker_, stream_, outbox, patience);
  co_await linger(patience);
}

net::Task<> Connection::serve_requests() {
  Ending ending = Ending::keep;
  bool is_overdue = false;
  while (ending == Ending::keep) {
    if (workspace_ && !workspace_->from_client.empty()) {
      ending = co_await serve_request();
      idle_since_ = net::now();
      is_overdue = false;
      const bool is_pipelining = !workspace_->from_client.empty();
      if (++requests_ % pipelined_requests_per_turn == 0 && is_pipelining) co_await waker_.yield();
      continue;
    }

    const net::Io result = read_more();
    if (result == net::Io::moved) continue;
    if (result != net::Io::blocked) co_return;
    context_.workspaces.put_back(std::move(workspace_));
    const net::Instant deadline = idle_deadline();
    if (net::now() < deadline) {
      co_await waker_.wait_until(deadline);
    } else if (!std::exchange(is_overdue, true) && stream_.peek() == net::Io::moved) {
      // A request has arrived, and the loop is about to say so.
      co_await waker_.wait_until(net::now());
    } else {
      co_return;
    }
  }
  if (ending == Ending::reset) stream_.reset_on_close();
  if (ending == Ending::linger) co_await linger(max_linger);
}

net::Task<Ending> Connection::serve_request() {
  Workspace& space = *workspace_;
  http::HeadScanner scanner(http::HeadScanner::Kind::request, config().http.max_header_bytes);
  const net::Instant deadline = net::now() + config().http.timeouts.header;

  auto progress = scanner.scan(space.from_client.data());
  net::Io received = net::Io::moved;
  while (progress.end == 0 && progress.fault == http::Fault::none && received == net::Io::moved) {
    // Some clients send a blank line after a body; that is no start of a request.
    if (requests_ > 0 && space.from_client.data() == "\r\n" && !std::exchange(skipped_blank_line_, true)) {
      space.from_client.clear();
      co_return Ending::keep;
    }
    received = co_await net::receive(waker_, stream_, space.from_client, deadline);
    progress = scanner.scan(space.from_client.data());
  }
  if (received == net::Io::closed || received == net::Io::failed) co_return Ending::close;
  skipped_blank_line_ = false;

  // Even a head that is cut or too long may name its route, whose fields then go on the error.
  const std::string_view text =
      space.from_client.data().substr(0, progress.end != 0 ? progress.end : std::string::npos);
  space.request_text = text.substr(progress.begin);
  space.from_client.consume(text.size());
  const http::Fault parse_fault = http::parse_request(space.request_text, space.request);

  Exchange exchange(context_, client_, space);
  const http::Fault fault = progress.fault != http::Fault::none ? progress.fault : parse_fault;
  const unsigned error_status = received == net::Io::blocked ? 408 : static_cast<unsigned>(fault);
  net::Task<Ending> answer = error_status != 0 ? exchange.send_error(error_status) : exchange.run();
  const Ending ending = co_await answer;
  exchange.report();
  co_return ending;
}

/// Reads on until the client has seen the answer and closed, within bounds.
net::Task<> Connection::linger(base::Duration longest) {
  stream_.end_writing();
  const net::Instant end = net::now() + longest;
  for (net::Instant last_moved = net::now();;) {
    const net::Io result = read_more();
    context_.workspaces.put_back(std::move(workspace_));
    if (result == net::Io::moved) last_moved = net::now();
    const net::Instant deadline = std::min(end, last_moved + (context_.draining ? net::tick : linger_stall));
    if (result == net::Io::closed || result == net::Io::failed || net::now() >= deadline) co_return;
    if (result == net::Io::moved) waker_.wake_soon();
    co_await waker_.wait_until(deadline);
  }
}

}  // namespace throttlegate::proxy

#include "connection.hpp"

#include <algorithm>

namespace throttlegate::proxy {
namespace {

using namespace std::chrono_literals;

/// A client that has just connected is about to send a request, so a drain waits this long for it.
constexpr auto drain_grace = 1s;

constexpr auto linger_stall = 2s;
constexpr auto max_linger = 30s;

constexpr unsigned pipelined_requests_per_turn = 16;

}  // namespace

Connection::Connection(Context& context, net::Descriptor socket, const base::Peer& peer)
    : context_(context),
      waker_(context.loop),
      stream_(waker_, std::move(socket)),
      client_{.waker = waker_, .stream = stream_, .peer = peer},
      idle_since_(net::now()) {}

Connection::~Connection() { context_.workspaces.put_back(std::move(workspace_)); }

net::Instant Connection::idle_deadline() const noexcept {
  if (context_.draining) return requests_ == 0 ? idle_since_ + drain_grace : idle_since_;
  const config::Timeouts& timeouts = config().http.timeouts;
  // A load balancer must be the one to close, or it sends a request into a closing connection.
  if (config().rules.client.trusts(client_.peer)) return idle_since_ + timeouts.trusted_idle;
  return idle_since_ + (requests_ == 0 ? timeouts.header : timeouts.idle);
}

net::Io Connection::read_more() {
  if (!stream_.poll_readable()) return net::Io::blocked;
  if (!workspace_) workspace_ = context_.workspaces.take();
  return workspace_->from_client.fill(stream_);
}

net::Task<> Connection::serve() {
  Ending ending = Ending::keep;
  while (ending == Ending::keep) {
    if (workspace_ && !workspace_->from_client.empty()) {
      ending = co_await serve_request();
      idle_since_ = net::now();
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
    } else if (stream_.peek() == net::Io::moved) {
      // A request has arrived, and the loop is about to say so.
      co_await waker_.wait_until(net::now());
    } else {
      co_return;
    }
  }
  if (ending == Ending::reset) stream_.reset_on_close();
  if (ending == Ending::linger) co_await linger();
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
  if (received == net::Io::blocked) co_return co_await exchange.send_error(408);
  const http::Fault fault = progress.fault != http::Fault::none ? progress.fault : parse_fault;
  if (fault != http::Fault::none) co_return co_await exchange.send_error(static_cast<unsigned>(fault));
  co_return co_await exchange.run();
}

/// Reads on until the client has seen the answer and closed, within bounds.
net::Task<> Connection::linger() {
  stream_.end_writing();
  const net::Instant end = net::now() + max_linger;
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

#include <algorithm>

#include "exchange.hpp"
#include "heads.hpp"
#include "retry.hpp"

namespace throttlegate::proxy {
namespace {

constexpr std::size_t max_answer_head_bytes = std::size_t{128} << 10;
constexpr unsigned max_interim_answers = 16;

/// How much of a client's later requests is read while this one is served.
constexpr std::size_t max_pipelined_bytes = std::size_t{4} << 10;

http::HeadScanner answer_scanner() noexcept { return {http::HeadScanner::Kind::response, max_answer_head_bytes}; }

}  // namespace

net::Task<Ending> Exchange::forward() {
  const policy::Route* route = space_.plan.first_route();
  upstream::Pool& pool = *generation_->pools[route != nullptr ? route->group->upstream : 0];
  append_request_head(space_.to_app.text(), request_, config_.rules, space_.plan.client(), pool.backend()->settings(),
                      client_.stream.is_tls());
  upload_.decode();
  if (upload_.source_failed()) co_return co_await fail(upload_mishap());

  // A connection that ends with this request need not enter the poll set, unless the app is slow.
  if (!request_.keep_alive) watch_client_from_ = net::now() + net::tick;

  const auto admitted_at = std::chrono::steady_clock::now();
  const bool idempotent = is_idempotent(request_.method);
  auto reuse = idempotent && !request_.body.has_body() ? upstream::Reuse::any : upstream::Reuse::verified;
  for (;; reuse = upstream::Reuse::none) {
    app_ = co_await pool.acquire(client_.waker, reuse, config_.http.timeouts.connect);
    if (app_.fault == net::Connected::Fault::timed_out) co_return co_await fail(Mishap::app_timed_out);
    if (app_.fault == net::Connected::Fault::out_of_resources) co_return co_await fail(Mishap::overloaded);
    if (!app_.stream) co_return co_await fail(Mishap::no_connection);
    if (std::exchange(awaits_continue_, false)) space_.to_client.text().append(continue_head);

    const Mishap mishap = co_await await_answer();
    if (mishap == Mishap::none) {
      context_.metrics.count_latency(std::chrono::steady_clock::now() - admitted_at);
      co_return co_await relay_answer(pool);
    }
    const Unanswered attempt{.connection_was_reused = app_.reused,
                             .anything_was_sent = space_.to_app.has_sent_any(),
                             .idempotent = idempotent};
    if (mishap != Mishap::app_closed_unanswered || !may_retry(attempt) || !upload_.rewind()) {
      co_return co_await fail(mishap);
    }
    context_.metrics.upstream_retries.add();
  }
}

net::Task<Exchange::Mishap> Exchange::await_answer() {
  const config::Timeouts& timeouts = config_.http.timeouts;
  http::HeadScanner scanner = answer_scanner();
  net::Instant deadline = net::now() + timeouts.body;
  for (;;) {
    // Only a write that blocks asks to be woken; a short one does not.
    while (!space_.to_client.empty()) {
      const net::Io sent = space_.to_client.flush(client_.stream);
      if (sent == net::Io::failed) co_return Mishap::client_left;
      if (sent != net::Io::moved) break;
    }

    // An app that has stopped reading may still have answered, so a failed write is not the end.
    const bool uploaded = upload_.step(client_.stream, *app_.stream);
    if (upload_.source_failed()) co_return upload_mishap();
    if (uploaded) deadline = net::now() + (upload_.active() ? timeouts.body : timeouts.response);
    if (!watch_client()) co_return Mishap::client_left;

    const net::Io received = space_.from_app.fill(*app_.stream);
    if (received == net::Io::moved) {
      bool complete = false;
      const Mishap mishap = take_answer_head(scanner, complete);
      if (complete || mishap != Mishap::none) co_return mishap;
    } else if (received != net::Io::blocked) {
      co_return space_.from_app.empty() && interim_answers_ == 0 ? Mishap::app_closed_unanswered : Mishap::app_broke;
    }

    if (net::now() >= deadline) {
      co_return upload_.active() && !upload_.waits_for_sink() ? Mishap::client_stalled : Mishap::app_timed_out;
    }
    const bool moved = (uploaded && upload_.active()) || received == net::Io::moved;
    if (must_pause(moved)) co_await pause(moved, deadline);
  }
}

Exchange::Mishap Exchange::take_answer_head(http::HeadScanner& scanner, bool& complete) {
  http::ResponseHead& answer = space_.answer;
  while (!space_.from_app.empty()) {
    const auto progress = scanner.scan(space_.from_app.data());
    if (progress.fault != http::Fault::none) return Mishap::app_broke;
    if (progress.end == 0) break;
    const std::string_view text = space_.from_app.data().substr(progress.begin, progress.end - progress.begin);
    if (!http::parse_response(text, request_.method == "HEAD", answer)) return Mishap::app_broke;
    space_.from_app.consume(progress.end);

    complete = answer.status >= 200 || answer.status == 101;
    if (complete) break;
    if (++interim_answers_ > max_interim_answers) return Mishap::app_broke;
    if (answer.status != 100 && request_.http_1_1) append_interim_head(space_.to_client.text(), answer);
    scanner = answer_scanner();
  }
  return Mishap::none;
}

Exchange::Mishap Exchange::upload_mishap() const noexcept {
  return upload_.source() == BodyRelay::Source::too_large ? Mishap::body_too_large : Mishap::body_malformed;
}

/// False if the client is gone. One that has only closed its own side may still be reading.
bool Exchange::watch_client() {
  if (upload_.source() == BodyRelay::Source::open) return true;
  if (watch_client_from_ != net::Instant{}) {
    if (net::now() < watch_client_from_) return true;
    watch_client_from_ = {};
  }
  while (!client_closed_ && space_.from_client.data().size() < max_pipelined_bytes) {
    const net::Io result = space_.from_client.fill(client_.stream);
    if (result == net::Io::blocked) break;
    client_closed_ = result != net::Io::moved;
    client_reset_ = result == net::Io::failed;
  }
  return !client_reset_;
}

net::Waker::Sleep Exchange::pause(bool moved, net::Instant deadline) {
  if (moved) return client_.waker.yield();
  const bool watch_is_pending = watch_client_from_ != net::Instant{} && upload_.source() != BodyRelay::Source::open;
  return client_.waker.wait_until(watch_is_pending ? std::min(deadline, watch_client_from_) : deadline);
}

}  // namespace throttlegate::proxy

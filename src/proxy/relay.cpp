#include <algorithm>

#include "exchange.hpp"
#include "heads.hpp"
#include "throttlegate/policy/answer.hpp"

namespace throttlegate::proxy {
namespace {

using Kind = http::Framing::Kind;

/// How long a quiet answer is waited for once its client has closed its side: most such clients have left.
constexpr base::Duration patience_after_hang_up = std::chrono::seconds(2);

}  // namespace

/// Also starts the download. Returns whether the client's connection may be kept.
bool Exchange::write_answer_head() {
  const http::ResponseHead& answer = space_.answer;
  std::string& out = space_.to_client.text();
  append_status_line(out, answer);
  const auto replacement = policy::append_answer_fields(out, space_.plan, answer, base::now());

  const bool length_is_unknown =
      !replacement && (answer.body.kind == Kind::chunked || answer.body.kind == Kind::until_close);
  ends_by_close_ = length_is_unknown && !request_.http_1_1;
  const bool write_chunks = length_is_unknown && request_.http_1_1;
  const bool keep = !ends_by_close_ && can_keep_connection();

  if (replacement) {
    http::append_field(out, "Content-Length", replacement->size());
  } else if (write_chunks) {
    out.append(chunked_field);
  } else {
    append_content_length(out, answer);
  }
  http::append_connection_field(out, persistence(keep));
  out.append("\r\n");
  if (replacement && request_.method != "HEAD") out.append(*replacement);

  // The body that was replaced stays unread.
  if (replacement && answer.body.has_body()) space_.answer.keep_alive = false;
  download_.start(
      {.framing = replacement ? http::Framing{} : answer.body, .write_chunks = write_chunks, .closes_sink = !keep});
  return keep;
}

Ending Exchange::cut_answer(telemetry::UpstreamError error) {
  context_.metrics.count(error);
  // A close with no answer at all would look like an idle connection's, and invite the request again.
  if (!space_.to_client.empty()) static_cast<void>(space_.to_client.flush(client_.stream));
  return ends_by_close_ ? Ending::reset : Ending::linger;
}

base::Duration Exchange::answer_patience(bool is_event_stream) const noexcept {
  const config::Timeouts& timeouts = config_.http.timeouts;
  if (download_.waits_for_sink()) return timeouts.body;
  const base::Duration patience = is_event_stream ? timeouts.stream : timeouts.body;
  return client_closed_ ? std::min(patience, patience_after_hang_up) : patience;
}

net::Task<Ending> Exchange::relay_answer(upstream::Pool& pool) {
  const http::ResponseHead& answer = space_.answer;
  const bool switches = answer.status == 101;
  if (switches &&
      !(request_.wants_websocket && base::iequals(answer.fields.value(http::FieldId::upgrade), "websocket"))) {
    co_return co_await fail(Mishap::app_broke);
  }

  const bool client_left = space_.plan.has_count_statuses() && (client_closed_ || client_.stream.peer_has_closed());
  const auto unearned = space_.plan.settle(answer, context_.shared.proofs, client_left);
  // A unit that cannot go back only makes its key refuse early.
  if (!unearned.empty()) co_await charged_store_->run(store::Action::give_back, unearned, base::now());
  if (switches) co_return co_await tunnel();

  const bool is_event_stream =
      base::istarts_with(answer.fields.value(http::FieldId::content_type), "text/event-stream");
  const std::size_t interim_bytes = space_.to_client.text().size();
  const bool keep = write_answer_head();
  download_.decode();
  if (download_.source_failed()) {
    space_.to_client.text().resize(interim_bytes);
    co_return co_await fail(Mishap::app_broke);
  }

  note_status(answer.status);
  // However this ends, even by the death of the process, only a whole body may be followed by an orderly close.
  if (ends_by_close_) client_.stream.reset_on_close();
  for (net::Instant last_moved = net::now();;) {
    bool moved = download_.step(*app_.stream, client_.stream);
    if (download_.finished()) break;
    if (download_.source_failed()) co_return cut_answer(telemetry::UpstreamError::broken);

    // Once the app has stopped reading, the client must not be left stuck in a write, with the answer unread.
    moved |= upload_.sink_failed() ? upload_.discard(client_.stream) : upload_.step(client_.stream, *app_.stream);
    // A client may stop its upload and close its side once it sees an answer (RFC 9112, 9.5), and still read on.
    const bool upload_is_bad = upload_.source_failed() && upload_.source() != BodyRelay::Source::cut;
    if (download_.sink_failed() || upload_is_bad || !watch_client()) co_return Ending::reset;

    if (moved) last_moved = net::now();
    const net::Instant deadline = last_moved + answer_patience(is_event_stream);
    if (net::now() >= deadline) {
      co_return download_.waits_for_sink() || client_closed_ ? Ending::reset
                                                             : cut_answer(telemetry::UpstreamError::timeout);
    }
    if (must_pause(moved)) co_await pause(moved, deadline);
  }

  if (answer.keep_alive && upload_.finished() && space_.from_app.empty()) pool.release(std::move(app_));
  app_ = {};
  if (ends_by_close_) co_return co_await end_unframed_answer();
  if (keep && upload_.source() == BodyRelay::Source::open) co_return co_await skip_rest_of_body();
  co_return ending(keep);
}

/// Over TLS, only close_notify tells the client that it has the whole body.
net::Task<Ending> Exchange::end_unframed_answer() {
  client_.stream.reset_on_close(false);
  watch_client_from_ = {};
  const net::Instant deadline = net::now() + config_.http.timeouts.body;
  while (!client_.stream.say_goodbye()) {
    if (net::now() >= deadline) co_return Ending::reset;
    const bool moved = upload_.discard(client_.stream);
    if (must_pause(moved)) co_await pause(moved, deadline);
  }
  co_return ending(false);
}

net::Task<Ending> Exchange::tunnel() {
  note_status(space_.answer.status);
  std::string& out = space_.to_client.text();
  append_status_line(out, space_.answer);
  static_cast<void>(policy::append_answer_fields(out, space_.plan, space_.answer, base::now()));
  out.append(websocket_fields).append("\r\n");

  const BodyRelay::Options raw{.framing = {Kind::until_close}};
  upload_.start(raw);
  download_.start(raw);
  watch_client_from_ = {};
  bool download_has_ended = false;
  bool upload_has_ended = false;
  const auto step = [](BodyRelay& relay, net::Stream& source, net::Stream& sink, bool& has_ended) {
    const bool moved = relay.step(source, sink);
    if (!has_ended && relay.finished() && sink.say_goodbye()) {
      sink.end_writing();
      has_ended = true;
    }
    return moved;
  };

  const config::Timeouts& timeouts = config_.http.timeouts;
  for (net::Instant last_moved = net::now();;) {
    bool moved = step(download_, *app_.stream, client_.stream, download_has_ended);
    moved |= step(upload_, client_.stream, *app_.stream, upload_has_ended);
    if (download_.source_failed() || download_.sink_failed() || upload_.source_failed()) co_return Ending::reset;
    if (download_has_ended && (upload_has_ended || upload_.sink_failed())) co_return Ending::linger;

    if (moved) last_moved = net::now();
    const bool is_quiet =
        upload_.active() && download_.active() && !upload_.waits_for_sink() && !download_.waits_for_sink();
    const net::Instant deadline = last_moved + (is_quiet ? timeouts.stream : std::min(timeouts.stream, timeouts.body));
    if (net::now() >= deadline) co_return Ending::close;
    if (must_pause(moved)) co_await pause(moved, deadline);
  }
}

}  // namespace throttlegate::proxy

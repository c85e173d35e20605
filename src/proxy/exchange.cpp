#include "exchange.hpp"

#include "events.hpp"
#include "throttlegate/policy/answer.hpp"

namespace throttlegate::proxy {
namespace {

/// The largest unwanted body that is read to keep its connection.
constexpr std::uint64_t max_skipped_body_bytes = std::uint64_t{64} << 10;

/// The longest that a breaker waits before it tries the store again.
constexpr unsigned outage_retry_after_s = 2;

}  // namespace

Exchange::Exchange(Context& context, const Downstream& client, Workspace& workspace)
    : context_(context),
      client_(client),
      space_(workspace),
      generation_(context.generation),
      config_(generation_->config()),
      request_(workspace.request),
      upload_(workspace.from_client, workspace.to_app, context.pipes),
      download_(workspace.from_app, workspace.to_client, context.pipes) {
  if (config_.log.access) started_ = std::chrono::steady_clock::now();
  space_.to_app.clear();
  space_.from_app.clear();
  space_.to_client.clear();
  space_.plan.route(config_.rules, request_, client_.peer);
}

net::Task<Ending> Exchange::run() {
  if (request_.body.length > config_.http.max_body_bytes) co_return co_await send_error(413);
  awaits_continue_ = request_.expects_continue;
  upload_.start({.framing = request_.body,
                 .write_chunks = request_.body.kind == http::Framing::Kind::chunked,
                 .keep_for_replay = true,
                 .max_bytes = config_.http.max_body_bytes});

  charged_store_ = context_.counts.store.get();
  if (charged_store_ == nullptr) co_return co_await forward();

  policy::Plan& plan = space_.plan;
  std::optional<std::string_view> body;
  if (plan.needs_body()) {
    const Mishap mishap = co_await read_body_for_key(body);
    if (mishap != Mishap::none) co_return co_await fail(mishap);
  }
  const base::Time now = base::now();
  plan.make_steps(context_.shared.proofs, context_.callers, body, now);
  if (context_.callers.take_unknown_key_sighting()) context_.shared.unknown_key_seen = true;
  if (plan.too_ambiguous()) co_return co_await send_error(400);
  store::Status status = store::Status::done;
  if (!plan.steps().empty()) status = co_await charged_store_->run(store::Action::charge, plan.steps(), now);
  if (status != store::Status::done) {
    context_.shared.stores.outages().count_failed_call();
    charged_store_ = context_.counts.fallback.get();
    if (charged_store_ != nullptr) status = co_await charged_store_->run(store::Action::charge, plan.steps(), now);
  }
  report_admission(context_, *generation_, space_, plan.decide(status == store::Status::done));
  if (status != store::Status::done && context_.shared.stores.settings().on_error == config::Store::OnError::deny &&
      plan.is_enforced()) {
    co_return co_await refuse_for_outage();
  }

  if (!plan.refused()) co_return co_await forward();
  policy::make_refusal(plan, now, space_.reply);
  co_return co_await send_reply(true, now);
}

net::Task<Ending> Exchange::refuse_for_outage() {
  space_.reply.set_message(503);
  http::append_field(space_.reply.fields, "Retry-After", outage_retry_after_s);
  const base::Time now = base::now();
  policy::decorate_error(space_.plan, now, space_.reply);
  return send_reply(true, now);
}

void Exchange::report() {
  if (!config_.log.access) return;
  report_access(context_, *generation_, space_, status_, std::chrono::steady_clock::now() - started_);
}

void Exchange::note_status(unsigned status) noexcept {
  status_ = status;
  context_.metrics.count_answer(status);
}

net::Task<Ending> Exchange::fail(Mishap mishap) {
  app_ = {};
  switch (mishap) {
    case Mishap::none:
    case Mishap::client_left: co_return Ending::close;
    case Mishap::client_stalled: co_return co_await send_error(408);
    case Mishap::body_malformed: co_return co_await send_error(400);
    case Mishap::body_too_large: co_return co_await send_error(413);
    case Mishap::overloaded: co_return co_await send_error(503);
    case Mishap::app_timed_out:
      context_.metrics.count(telemetry::UpstreamError::timeout);
      co_return co_await send_error(504);
    case Mishap::no_connection: context_.metrics.count(telemetry::UpstreamError::connect); break;
    case Mishap::app_closed_unanswered:
    case Mishap::app_broke: context_.metrics.count(telemetry::UpstreamError::broken); break;
  }
  co_return co_await send_error(502);
}

net::Task<Ending> Exchange::send_error(unsigned status) {
  space_.reply.set_message(status);
  const base::Time now = base::now();
  policy::decorate_error(space_.plan, now, space_.reply);
  // After a fault of the client's, nobody knows where its next request would begin.
  return send_reply(status >= 502, now);
}

net::Task<Ending> Exchange::send_reply(bool may_keep, base::Time now) {
  note_status(space_.reply.status);
  const bool keep = may_keep && can_keep_connection();
  http::append_reply(space_.to_client.text(), space_.reply, request_.method == "HEAD", persistence(keep), now);
  if (space_.to_client.flush(client_.stream, !keep) != net::Io::moved || !space_.to_client.empty()) {
    const bool sent =
        co_await net::send_all(client_.waker, client_.stream, space_.to_client, config_.http.timeouts.body, !keep);
    if (!sent) co_return Ending::reset;
  }
  if (!may_keep) co_return Ending::linger;
  if (keep && upload_.source() == BodyRelay::Source::open) co_return co_await skip_rest_of_body();
  co_return ending(keep);
}

bool Exchange::can_keep_connection() const noexcept {
  if (!request_.keep_alive || context_.draining) return false;
  if (upload_.source() == BodyRelay::Source::complete) return true;
  // A client that awaits 100 may or may not send its body now.
  return !upload_.source_failed() && !awaits_continue_ &&
         std::max(request_.body.length, upload_.content_bytes()) <= max_skipped_body_bytes;
}

http::Persistence Exchange::persistence(bool keep) const noexcept {
  if (!keep) return http::Persistence::close;
  return request_.http_1_1 ? http::Persistence::implied : http::Persistence::keep_alive;
}

bool Exchange::client_has_finished() const noexcept {
  return client_closed_ ||
         (!request_.keep_alive && upload_.source() == BodyRelay::Source::complete && space_.from_client.empty());
}

Ending Exchange::ending(bool keep) const noexcept {
  if (keep && upload_.source() == BodyRelay::Source::complete) return Ending::keep;
  return client_has_finished() ? Ending::close : Ending::linger;
}

net::Task<Ending> Exchange::skip_rest_of_body() {
  const net::Instant deadline = net::now() + config_.http.timeouts.body;
  while (upload_.source() == BodyRelay::Source::open && upload_.content_bytes() <= max_skipped_body_bytes &&
         net::now() < deadline) {
    const bool moved = upload_.discard(client_.stream);
    if (!moved) co_await client_.waker.wait_until(deadline);
  }
  co_return ending(true);
}

}  // namespace throttlegate::proxy

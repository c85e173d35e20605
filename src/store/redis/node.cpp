#include "node.hpp"

#include <algorithm>
#include <utility>

#include "router.hpp"

namespace throttlegate::store::redis {
namespace {

/// A new connection takes several round trips, and nobody waits for them longer than the timeout.
constexpr base::Duration least_time_to_connect = std::chrono::seconds(2);
constexpr base::Duration upkeep_interval = std::chrono::seconds(1);
constexpr base::Duration ping_after = std::chrono::seconds(15);
constexpr std::uint8_t most_attempts = 8;

bool is_redirection(std::string_view code) noexcept { return code == "MOVED" || code == "ASK"; }

}  // namespace

Node::Node(Router& router, Context& context, net::Loop& loop, base::Endpoint address)
    : router_(router),
      context_(context),
      address_(std::move(address)),
      waker_(loop),
      queue_waker_(loop),
      breaker_(context.options().outages),
      pipeline_(context) {
  loop.spawn(keep_connected());
  loop.spawn(bound_wait_for_connection());
}

void Node::submit(Request request) {
  if (breaker_.is_open()) return request.call->finish(Status::unavailable);
  const bool is_spent = ++request.attempts > most_attempts;
  if (is_spent || !pipeline_.add(request)) {
    context_.report_abandoned(is_spent ? "the servers keep redirecting a call" : "too many calls are waiting");
    return request.call->finish(Status::unavailable);
  }
  waker_.wake_soon();
  if (!is_connected_) queue_waker_.wake_soon();
}

void Node::set_wanted(bool is_wanted) {
  if (std::exchange(is_wanted_, is_wanted) != is_wanted) waker_.wake_soon();
}

void Node::ask_for_slot_map() {
  if (slot_map_ != SlotMap::current) return;
  slot_map_ = SlotMap::due;
  waker_.wake_soon();
}

net::Task<> Node::keep_connected() {
  co_await waker_.yield();
  for (;;) {
    is_parked_ = !is_needed();
    if (is_parked_) breaker_.close();
    if (is_parked_ || (breaker_.is_open() && net::now() < breaker_.retry_at())) {
      if (!is_parked_) alarm_.ring_by(breaker_.retry_at());
      co_await waker_.wait_until(net::never);
      continue;
    }
    Connection connection(context_, waker_);
    Fault fault = co_await prepare(connection);
    if (!fault) {
      breaker_.close();
      is_connected_ = true;
      fault = co_await converse(connection);
      is_connected_ = false;
      queue_waker_.wake_soon();
    }
    if (fault) fail(fault->message);
    pipeline_.fail_sent();
  }
}

net::Task<> Node::bound_wait_for_connection() {
  for (;;) {
    if (const Request* oldest = pipeline_.oldest_waiting(); oldest != nullptr && !is_connected_) {
      const net::Instant deadline = router_.patience().deadline(oldest->queued_at);
      if (net::now() < deadline) {
        queue_alarm_.ring_by(deadline);
      } else {
        fail("no connection within store.timeout");
      }
    }
    co_await queue_waker_.wait_until(net::never);
  }
}

net::Task<Fault> Node::prepare(Connection& connection) {
  const net::Instant deadline = net::now() + std::max(context_.settings().timeout, least_time_to_connect);
  const std::optional<base::Endpoint> successor = std::exchange(successor_, std::nullopt);
  dialled_ = successor.value_or(address_);
  Fault fault = co_await connection.open(dialled_, deadline);
  if (fault) co_return fault;

  append_command(connection.commands(), {"CLUSTER", "SLOTS"});
  const base::Result<Reply> slots = co_await connection.exchange(deadline);
  if (!slots) co_return slots.error();
  slot_map_ = SlotMap::current;
  router_.learn_slot_map(*this, **slots);

  // A server that answers may still be a replica, full, or loading its data.
  const std::string key = router_.probe_key(*this);
  if (key.empty()) co_return std::nullopt;
  append_probe(connection.commands(), key);
  const base::Result<Reply> probe = co_await connection.exchange(deadline);
  if (!probe) co_return probe.error();
  const std::string_view code = error_code(**probe);
  if (code == "READONLY" && !router_.has_slot_map()) co_await find_successor(connection, deadline);
  if (!BatchReply::parse(text_of(**probe), 0) && !is_redirection(code)) co_return complaint(**probe);
  successor_ = successor;
  co_return std::nullopt;
}

net::Task<> Node::find_successor(Connection& connection, net::Instant deadline) {
  append_command(connection.commands(), {"ROLE"});
  const base::Result<Reply> role = co_await connection.exchange(deadline);
  if (role) successor_ = parse_live_master(**role);
}

net::Task<Fault> Node::converse(Connection& connection) {
  const net::Instant began = last_reply_ = net::now();
  net::Instant next_upkeep = began + upkeep_interval;
  bool was_late = false;
  for (;;) {
    if (Fault fault = take_replies(connection)) {
      // A server may close a connection that has lasted, and that is no outage unless it refuses the next.
      const bool is_harmless = !pipeline_.has_sent_requests() && net::now() >= began + upkeep_interval;
      co_return is_harmless ? std::nullopt : std::move(fault);
    }
    const net::Instant now = net::now();
    if (now >= next_upkeep) {
      if (!is_needed() && now >= last_reply_ + upkeep_interval) co_return std::nullopt;
      keep_up(connection);
      next_upkeep = now + upkeep_interval;
    }
    if (slot_map_ == SlotMap::due) {
      append_command(connection.commands(), {"CLUSTER", "SLOTS"});
      pipeline_.expect(Pipeline::Command::slot_map);
      slot_map_ = SlotMap::asked;
    }
    pipeline_.send(connection.commands(), router_.is_sharded());
    if (Fault fault = connection.flush()) co_return fault;

    const Pipeline::Awaited* oldest = pipeline_.oldest_awaited();
    const net::Instant deadline = oldest != nullptr ? oldest->sent_at + context_.settings().timeout : net::never;
    const bool is_late = now >= deadline;
    // If it was this process that stood still, the answer is there already.
    if (is_late && (was_late || !connection.has_unread_bytes()))
      co_return base::Error{"no answer within store.timeout"};
    was_late = is_late;
    alarm_.ring_by(is_late ? now : deadline);
    co_await waker_.wait_until(is_late ? net::never : next_upkeep);
  }
}

void Node::keep_up(Connection& connection) {
  if (connection.renew_credentials()) pipeline_.expect(Pipeline::Command::sign_in);
  if (router_.take_turn_to_refresh()) ask_for_slot_map();
  if (pipeline_.is_empty() && net::now() >= last_reply_ + ping_after) {
    append_command(connection.commands(), {"PING"});
    pipeline_.expect(Pipeline::Command::unchecked);
  }
}

Fault Node::take_replies(Connection& connection) {
  for (;;) {
    const base::Result<Reply> reply = connection.next_reply();
    if (!reply) return reply.error();
    if (!*reply) return std::nullopt;
    last_reply_ = net::now();
    if (Fault fault = take_reply(**reply)) return fault;
  }
}

Fault Node::take_reply(const redisReply& reply) {
  if (pipeline_.oldest_awaited() == nullptr) return complaint(reply);
  const Pipeline::Awaited awaited = pipeline_.take_awaited();
  switch (awaited.command) {
    case Pipeline::Command::batch:
      if (reply.type != REDIS_REPLY_STRING) return take_refusal(awaited, reply);
      if (!pipeline_.finish(awaited, text_of(reply))) return complaint(reply);
      break;
    case Pipeline::Command::sign_in: return Connection::check_signed_in(reply);
    case Pipeline::Command::slot_map:
      slot_map_ = SlotMap::current;
      if (reply.type == REDIS_REPLY_ARRAY) router_.learn_slot_map(*this, reply);
      break;
    case Pipeline::Command::unchecked: break;
  }
  return std::nullopt;
}

/// The errors that say that nothing has run lead to another attempt. Any other, such as OOM or READONLY, is an outage.
Fault Node::take_refusal(const Pipeline::Awaited& batch, const redisReply& reply) {
  const std::string_view code = error_code(reply);
  Node* next = nullptr;
  if (code == "NOSCRIPT") {
    pipeline_.reload_script();
    next = this;
  } else if (is_redirection(code)) {
    const std::optional<SlotRange> target = parse_redirection(text_of(reply), address_.host);
    if (!target) return complaint(reply);
    if (code == "ASK") {
      next = &router_.node_at(target->master);
    } else {
      router_.learn_move(*target);
      ask_for_slot_map();
    }
    router_.note_shards();
  } else if (code == "CROSSSLOT" || code == "TRYAGAIN") {
    router_.note_shards();
  } else {
    return complaint(reply);
  }
  for (std::size_t i = 0; i < batch.requests; ++i) {
    Request request = pipeline_.take_sent();
    if (code != "NOSCRIPT") request.follows_ask = code == "ASK";
    if (next != nullptr) {
      next->submit(request);
    } else {
      router_.route(request);
    }
  }
  return std::nullopt;
}

void Node::fail(std::string_view reason) {
  breaker_.trip(dialled_.text() + ": " + std::string(reason));
  pipeline_.fail_waiting();
  router_.look_for_successor(*this);
}

}  // namespace throttlegate::store::redis

#pragma once

#include <optional>
#include <string_view>

#include "connection.hpp"
#include "pipeline.hpp"
#include "throttlegate/net/alarm.hpp"

namespace throttlegate::store::redis {

class Router;

/// One worker's line to one server, which it keeps connected for as long as the server is wanted.
class Node {
 public:
  Node(Router& router, Context& context, net::Loop& loop, base::Endpoint address);

  /// Sends it with the others of this turn of the loop. While the server is down, it fails at once.
  void submit(Request request);

  [[nodiscard]] const base::Endpoint& address() const noexcept { return address_; }
  [[nodiscard]] bool is_connected() const noexcept { return is_connected_; }

  /// A server that is not wanted is left once its requests are answered.
  void set_wanted(bool is_wanted);

  /// A spare node has left its server, and may be given another.
  [[nodiscard]] bool is_spare() const noexcept { return is_parked_ && !is_needed(); }
  void reassign(base::Endpoint address) { address_ = std::move(address); }

  void ask_for_slot_map();

 private:
  enum class SlotMap : std::uint8_t { current, due, asked };

  [[nodiscard]] bool is_needed() const noexcept { return is_wanted_ || !pipeline_.is_empty(); }

  net::Task<> keep_connected();
  net::Task<> bound_wait_for_connection();
  net::Task<Fault> prepare(Connection& connection);
  net::Task<> find_successor(Connection& connection, net::Instant deadline);
  net::Task<Fault> converse(Connection& connection);

  [[nodiscard]] Fault take_replies(Connection& connection);
  [[nodiscard]] Fault take_reply(const redisReply& reply);
  [[nodiscard]] Fault take_refusal(const Pipeline::Awaited& batch, const redisReply& reply);
  void keep_up(Connection& connection);
  void fail(std::string_view reason);

  Router& router_;
  Context& context_;
  base::Endpoint address_;
  base::Endpoint dialled_ = address_;
  std::optional<base::Endpoint> successor_;  ///< The master that a demoted server named, for as long as it works.
  net::Waker waker_;
  net::Alarm alarm_{waker_};
  net::Waker queue_waker_;
  net::Alarm queue_alarm_{queue_waker_};
  Breaker breaker_;
  Pipeline pipeline_;
  net::Instant last_reply_;
  SlotMap slot_map_ = SlotMap::current;
  bool is_wanted_ = true;
  bool is_connected_ = false;
  bool is_parked_ = false;
};

}  // namespace throttlegate::store::redis

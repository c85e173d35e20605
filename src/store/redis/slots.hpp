#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "resp.hpp"
#include "throttlegate/base/address.hpp"

/// How a Cluster spreads keys over its masters, and how servers say who those are.
namespace throttlegate::store::redis {

using Slot = std::uint16_t;

inline constexpr Slot slot_count = 16384;

/// For a key without a hash tag, as all of ours are.
[[nodiscard]] Slot slot_of(std::string_view key) noexcept;

struct SlotRange {
  Slot first = 0;
  Slot last = 0;
  base::Endpoint master;
};

/// Reads a MOVED or ASK error. A master that is named without a host is on `asked_host`.
[[nodiscard]] std::optional<SlotRange> parse_redirection(std::string_view error, std::string_view asked_host);

/// Reads the answer to CLUSTER SLOTS, without the ranges that make no sense.
[[nodiscard]] std::vector<SlotRange> parse_slot_map(const redisReply& reply, std::string_view asked_host);

/// The replicas in that answer, each once.
[[nodiscard]] std::vector<base::Endpoint> parse_replicas(const redisReply& reply, std::string_view asked_host);

/// Reads the answer to ROLE: the master, if this is a replica that is connected to one.
[[nodiscard]] std::optional<base::Endpoint> parse_live_master(const redisReply& reply);

}  // namespace throttlegate::store::redis

#include "slots.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <charconv>
#include <span>

namespace throttlegate::store::redis {
namespace {

std::optional<base::Endpoint> checked_address(std::string_view host, long long port, std::string_view asked_host) {
  if (host.empty()) host = asked_host;
  if (port < 1 || port > UINT16_MAX || host.empty() || host == "?") return {};
  return base::Endpoint{.host = std::string(host), .port = static_cast<std::uint16_t>(port)};
}

std::optional<SlotRange> checked_range(long long first, long long last, std::string_view host, long long port,
                                       std::string_view asked_host) {
  std::optional<base::Endpoint> master = checked_address(host, port, asked_host);
  if (first < 0 || first > last || last >= slot_count || !master) return {};
  return SlotRange{static_cast<Slot>(first), static_cast<Slot>(last), *std::move(master)};
}

long long number_or_negative(std::string_view text) noexcept {
  long long number = -1;
  return std::from_chars(text.data(), text.data() + text.size(), number).ptr == text.data() + text.size() ? number : -1;
}

long long number_or_negative(const redisReply& reply) noexcept {
  return reply.type == REDIS_REPLY_INTEGER ? reply.integer : -1;
}

std::span<redisReply*> items_of(const redisReply& reply) noexcept {
  return {reply.element, reply.type == REDIS_REPLY_ARRAY ? reply.elements : 0};
}

}  // namespace

Slot slot_of(std::string_view key) noexcept {
  boost::crc_optimal<16, 0x1021> xmodem;
  xmodem.process_bytes(key.data(), key.size());
  return static_cast<Slot>(xmodem.checksum() % slot_count);
}

std::optional<SlotRange> parse_redirection(std::string_view error, std::string_view asked_host) {
  const std::size_t slot_at = error.find(' ') + 1;
  const std::size_t host_at = error.find(' ', slot_at) + 1;
  const std::size_t port_at = error.rfind(':') + 1;
  if (host_at == 0 || port_at <= host_at) return {};
  const long long slot = number_or_negative(error.substr(slot_at, host_at - 1 - slot_at));
  return checked_range(slot, slot, error.substr(host_at, port_at - 1 - host_at),
                       number_or_negative(error.substr(port_at)), asked_host);
}

std::vector<SlotRange> parse_slot_map(const redisReply& reply, std::string_view asked_host) {
  std::vector<SlotRange> ranges;
  for (const redisReply* item : items_of(reply)) {
    const std::span<redisReply*> fields = items_of(*item);
    if (fields.size() < 3 || items_of(*fields[2]).size() < 2) continue;
    const std::span<redisReply*> master = items_of(*fields[2]);
    std::optional<SlotRange> range = checked_range(number_or_negative(*fields[0]), number_or_negative(*fields[1]),
                                                   text_of(*master[0]), number_or_negative(*master[1]), asked_host);
    if (range) ranges.push_back(*std::move(range));
  }
  return ranges;
}

std::vector<base::Endpoint> parse_replicas(const redisReply& reply, std::string_view asked_host) {
  constexpr std::size_t most_replicas = 32;
  std::vector<base::Endpoint> replicas;
  for (const redisReply* item : items_of(reply)) {
    const std::span<redisReply*> fields = items_of(*item);
    for (std::size_t i = 3; i < fields.size() && replicas.size() < most_replicas; ++i) {
      const std::span<redisReply*> node = items_of(*fields[i]);
      if (node.size() < 2) continue;
      const auto address = checked_address(text_of(*node[0]), number_or_negative(*node[1]), asked_host);
      if (address && std::find(replicas.begin(), replicas.end(), *address) == replicas.end())
        replicas.push_back(*address);
    }
  }
  return replicas;
}

std::optional<base::Endpoint> parse_live_master(const redisReply& reply) {
  const std::span<redisReply*> fields = items_of(reply);
  if (fields.size() < 4 || text_of(*fields[0]) != "slave" || text_of(*fields[3]) != "connected") return {};
  return checked_address(text_of(*fields[1]), number_or_negative(*fields[2]), {});
}

}  // namespace throttlegate::store::redis

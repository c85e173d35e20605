#include <array>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

#include "log_formats.hpp"
#include "timestamp.hpp"

namespace throttlegate::tools::replay {
namespace {

std::string_view event_text(const boost::json::object& event, std::string_view name) noexcept {
  const boost::json::value* value = event.if_contains(name);
  if (value == nullptr || !value->is_string()) return {};
  return {value->get_string().data(), value->get_string().size()};
}

/// 0 if it is missing or out of range.
std::int64_t event_number(const boost::json::object& event, std::string_view name, double most) noexcept {
  const boost::json::value* value = event.if_contains(name);
  if (value == nullptr) return 0;
  boost::system::error_code error;
  const auto number = value->to_number<double>(error);
  return !error && number >= 0 && number <= most ? static_cast<std::int64_t>(number) : 0;
}

}  // namespace

LineKind parse_gateway_line(std::string_view line, LoggedRequest& request) {
  std::array<unsigned char, 2048> room;
  boost::json::monotonic_resource memory(room.data(), room.size());
  boost::system::error_code error;
  const boost::json::value document = boost::json::parse(line, error, &memory);
  if (error || !document.is_object()) return LineKind::unreadable;
  const boost::json::object& event = document.get_object();

  const std::string_view name = event_text(event, "event");
  if (name != "access") return name.empty() ? LineKind::unreadable : LineKind::other_event;

  const auto time = parse_timestamp(event_text(event, "time"));
  const auto client = base::Address::parse(event_text(event, "client_ip"));
  request.method = event_text(event, "method");
  request.target = event_text(event, "path");
  if (!time || !client || request.method.empty() || request.target.empty()) return LineKind::unreadable;

  // The line is written when the answer ends, but the request was charged when it came.
  const auto since_1970_ms = static_cast<double>(time->time_since_epoch().count());
  request.time = *time - base::Duration(event_number(event, "duration_ms", since_1970_ms));
  request.peer = {*client};
  request.host = event_text(event, "host");
  request.status = static_cast<unsigned>(event_number(event, "status", 999));
  request.from_gateway = true;
  return LineKind::request;
}

}  // namespace throttlegate::tools::replay

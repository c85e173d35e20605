#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "log_formats.hpp"
#include "throttlegate/base/text.hpp"
#include "timestamp.hpp"

namespace throttlegate::tools::replay {
namespace {

/// Removes a quoted field and the blanks after it from `rest`, and returns its text, still escaped.
std::optional<std::string_view> take_quoted(std::string_view& rest) noexcept {
  if (!rest.starts_with('"')) return std::nullopt;
  for (std::size_t end = rest.find('"', 1); end != npos; end = rest.find('"', end + 1)) {
    const std::size_t backslashes = end - 1 - rest.find_last_not_of('\\', end - 1);
    if (backslashes % 2 != 0) continue;
    const std::string_view field = rest.substr(1, end - 1);
    rest = base::trim(rest.substr(end + 1));
    return field;
  }
  return std::nullopt;
}

/// nginx writes \xHH. Apache writes that too, and C's \", \\ and \n.
void assign_unescaped(std::string& out, std::string_view text) {
  constexpr std::string_view letters = "\"\\bnrtvf";
  constexpr std::string_view meanings = "\"\\\b\n\r\t\v\f";
  out.clear();
  for (std::size_t at = text.find('\\'); at != npos && at + 1 < text.size(); at = text.find('\\')) {
    out.append(text.substr(0, at));
    text.remove_prefix(at + 1);
    if (text.size() >= 3 && text[0] == 'x' && base::hex_value(text[1]) >= 0 && base::hex_value(text[2]) >= 0) {
      out += static_cast<char>(base::hex_value(text[1]) * 16 + base::hex_value(text[2]));
      text.remove_prefix(3);
    } else if (const std::size_t letter = letters.find(text[0]); letter != npos) {
      out += meanings[letter];
      text.remove_prefix(1);
    } else {
      out += '\\';
    }
  }
  out.append(text);
}

void assign_header(std::string& out, std::string_view field) {
  if (field != "-") assign_unescaped(out, field);
}

std::optional<base::Peer> parse_logged_peer(std::string_view word) noexcept {
  if (word == "unix:") return base::Peer{base::Address::from_v4({127, 0, 0, 1}), true};
  const auto address = base::Address::parse(word);
  if (!address) return std::nullopt;
  return base::Peer{*address};
}

/// What stands before the time. The user's name is the client's own text, so only the words before it are read.
bool read_origin(std::string_view text, LoggedRequest& request) {
  std::string_view rest = text;
  std::string_view word = base::take_until(rest, ' ');
  std::string_view next = base::take_until(rest, ' ');
  if (!word.ends_with(',') && (next.ends_with(',') || parse_logged_peer(next))) {
    if (word != "-" && word != "_") request.host = word;
    text.remove_prefix(word.size() + 1);
    word = std::exchange(next, base::take_until(rest, ' '));
  }

  // Behind a load balancer, some log X-Forwarded-For in place of the address. Its last hop stands for the peer.
  std::size_t hops_size = 0;
  while (word.ends_with(',') && !next.empty()) {
    hops_size += word.size() + 1;
    word = std::exchange(next, base::take_until(rest, ' '));
  }
  if (hops_size != 0) request.forwarded_for = text.substr(0, hops_size - 2);

  const auto peer = parse_logged_peer(word);
  if (peer) request.peer = *peer;
  return peer.has_value();
}

bool read_request_line(std::string_view text, LoggedRequest& request) {
  const std::string_view method = base::take_until(text, ' ');
  const auto is_method_char = [](char c) {
    return (base::to_lower(c) >= 'a' && base::to_lower(c) <= 'z') || c == '-' || c == '_';
  };
  if (method.empty() || !std::all_of(method.begin(), method.end(), is_method_char)) return false;
  const std::size_t last_space = text.rfind(' ');
  if (last_space != npos && text.substr(last_space + 1).starts_with("HTTP/")) text = text.substr(0, last_space);
  request.method = method;
  assign_unescaped(request.target, base::trim(text));
  return !request.target.empty();
}

bool ends_with_address(std::string_view list) noexcept {
  return base::Address::parse(base::trim(list.substr(list.rfind(',') + 1))).has_value();
}

/// What follows the size. A field that was cut, and any that a custom format adds, is left out.
void read_headers(std::string_view rest, LoggedRequest& request) {
  std::array<std::string_view, 3> fields;
  std::size_t count = 0;
  while (count < fields.size()) {
    const auto field = take_quoted(rest);
    if (!field) break;
    fields[count++] = *field;
  }
  if (count >= 2) {
    assign_header(request.referer, fields[0]);
    assign_header(request.user_agent, fields[1]);
  }
  if (count == 3) {
    assign_header(request.forwarded_for, fields[2]);
  } else if (count == 1) {
    if (!rest.starts_with('"') && ends_with_address(fields[0])) assign_header(request.forwarded_for, fields[0]);
  } else if (!rest.empty() && !rest.starts_with('"') && ends_with_address(rest)) {
    assign_header(request.forwarded_for, rest);
  }
}

}  // namespace

LineKind parse_web_server_line(std::string_view line, LoggedRequest& request) {
  // A user's name may hold brackets, but no bare quote.
  const std::size_t time_end = line.find("] \"");
  const std::size_t time_begin = time_end == npos ? npos : line.rfind('[', time_end);
  if (time_begin == npos) return LineKind::unreadable;
  const auto time = parse_timestamp(line.substr(time_begin + 1, time_end - time_begin - 1));
  if (!time || !read_origin(line.substr(0, time_begin), request)) return LineKind::unreadable;
  request.time = *time;

  std::string_view rest = line.substr(time_end + 2);
  const auto request_line = take_quoted(rest);
  if (!request_line || !read_request_line(*request_line, request)) return LineKind::unreadable;

  const std::string_view status_text = base::take_until(rest, ' ');
  const auto status = base::parse_number<unsigned>(status_text);
  if (!status || status_text.size() != 3) return LineKind::unreadable;
  request.status = *status;

  base::take_until(rest, ' ');
  read_headers(base::trim(rest), request);
  return LineKind::request;
}

}  // namespace throttlegate::tools::replay

#include "explain_request.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "throttlegate/base/text.hpp"
#include "throttlegate/http/grammar.hpp"
#include "throttlegate/http/head_parser.hpp"

namespace throttlegate::tools {
namespace {

bool gives_header(const Question& question, std::string_view name) {
  return std::any_of(question.headers.begin(), question.headers.end(),
                     [name](std::string_view header) { return base::iequals(base::take_until(header, ':'), name); });
}

/// As a browser sends what is typed: without the fragment, and with spaces and other bytes escaped.
std::string target_as_sent(std::string_view typed) {
  std::string target;
  for (const char c : typed.substr(0, typed.find('#'))) {
    target += c > ' ' && c < 0x7F ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return target;
}

base::Result<std::string> write_head(const Question& question) {
  if (!http::is_token(question.method)) {
    return base::Error{fmt::format("\"{}\" is not a method; write the method first, as in GET /login",
                                   base::printable(question.method))};
  }
  std::string_view target = question.target;
  std::string_view host = "localhost";
  if (base::istarts_with(target, "http://") || base::istarts_with(target, "https://")) {
    target.remove_prefix(target.find('/') + 2);
    host = target.substr(0, target.find_first_of("/?#"));
    target.remove_prefix(host.size());
  } else if (!target.starts_with('/')) {
    return base::Error{fmt::format("\"{}\" is neither a path nor a URL; write /login or https://example.com/login",
                                   base::printable(target))};
  }
  std::string head = question.method;
  for (char& c : head) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 32) : c;
  head += fmt::format(" {}{} HTTP/1.1\r\n", target.starts_with('/') ? "" : "/", target_as_sent(target));

  if (!gives_header(question, "Host")) head += fmt::format("Host: {}\r\n", target_as_sent(host));
  for (const std::string& header : question.headers) {
    const std::size_t colon = header.find(':');
    if (colon == npos || !http::is_token(header.substr(0, colon)) || header.find_first_of("\r\n") != npos) {
      return base::Error{
          fmt::format("\"{}\" is not a header; write one line such as -H 'Name: value'", base::printable(header))};
    }
    head += header + "\r\n";
  }
  if (question.body.empty()) return head + "\r\n";
  if (!gives_header(question, "Content-Type")) {
    const bool is_json = base::trim(question.body).starts_with('{');
    head += fmt::format("Content-Type: application/{}\r\n", is_json ? "json" : "x-www-form-urlencoded");
  }
  if (!gives_header(question, "Content-Length") && !gives_header(question, "Transfer-Encoding")) {
    head += fmt::format("Content-Length: {}\r\n", question.body.size());
  }
  return head + "\r\n";
}

base::Error turned_away(unsigned status, std::string_view cause) {
  return {fmt::format("the gateway answers this request with {} and charges nothing: {}", status, cause)};
}

std::string_view cause_of(http::Fault fault) {
  if (fault == http::Fault::target_too_long) return "its target is too long";
  if (fault == http::Fault::head_too_large) return "its headers are too many or too large";
  if (fault == http::Fault::not_implemented) return "it is a CONNECT, or its transfer coding is unknown";
  return "its host, its target or one of its headers is malformed";
}

}  // namespace

base::Result<base::Peer> peer_of(const Question& question) {
  if (question.peer == "unix") return base::Peer{base::Address::from_v4({127, 0, 0, 1}), true};
  if (const auto address = base::Address::parse(question.peer)) return base::Peer{*address};
  return base::Error{
      fmt::format("--peer \"{}\" is not an address; write one without a port, such as 203.0.113.7, or unix",
                  base::printable(question.peer))};
}

base::Result<http::RequestHead> request_of(const Question& question, const config::Http& limits, std::string& text) {
  auto head = write_head(question);
  if (!head) return head.error();
  text = *std::move(head);
  http::RequestHead request;
  http::Fault fault = http::HeadScanner(http::HeadScanner::Kind::request, limits.max_header_bytes).scan(text).fault;
  if (fault == http::Fault::none) fault = http::parse_request(text, request);
  if (fault != http::Fault::none) return turned_away(static_cast<unsigned>(fault), cause_of(fault));
  if (request.body.length > limits.max_body_bytes) return turned_away(413, "its body is over http.max_body_bytes");
  return request;
}

}  // namespace throttlegate::tools

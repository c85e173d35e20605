#pragma once

#include <optional>
#include <string_view>

#include "throttlegate/http/head_parser.hpp"

namespace throttlegate::fuzz {

/// Removes a head from `input`, if it starts with one that the gateway would accept.
[[nodiscard]] inline std::optional<http::RequestHead> take_request(std::string_view& input) {
  const auto found = http::HeadScanner(http::HeadScanner::Kind::request, input.size() + 1).scan(input);
  if (found.fault != http::Fault::none || found.end == 0) return std::nullopt;
  http::RequestHead head;
  if (http::parse_request(input.substr(found.begin, found.end - found.begin), head) != http::Fault::none) {
    return std::nullopt;
  }
  input.remove_prefix(found.end);
  return head;
}

}  // namespace throttlegate::fuzz

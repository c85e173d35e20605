#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "throttlegate/http/head_parser.hpp"
#include "throttlegate/net/buffer.hpp"

namespace throttlegate::net {

/// Reads whole HTTP messages, for the traffic that is not relayed. One deadline covers all that it does.
class MessageReader {
 public:
  MessageReader(Waker& waker, Stream& stream, Inbox& inbox, Instant deadline) noexcept
      : waker_(waker), stream_(stream), inbox_(inbox), deadline_(deadline) {}

  /// Moves the next head into `text`. Empty if the peer left or the deadline passed.
  Task<std::optional<http::Fault>> read_head(http::HeadScanner::Kind kind, std::string& text);

  /// Reads the body, keeps at most `keep` bytes of it in `content`, and returns its size. Empty if it was cut.
  Task<std::optional<std::uint64_t>> read_body(http::Framing framing, std::size_t keep, std::string& content);

 private:
  Waker& waker_;
  Stream& stream_;
  Inbox& inbox_;
  Instant deadline_;
};

}  // namespace throttlegate::net

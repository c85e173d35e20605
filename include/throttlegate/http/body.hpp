#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "throttlegate/http/head.hpp"

namespace throttlegate::http {

/// Separates a body's content from its framing, however its bytes are split. Chunk extensions and trailers are
/// checked, bounded and dropped.
class BodyDecoder {
 public:
  BodyDecoder() = default;
  explicit BodyDecoder(Framing framing) noexcept;

  /// Consumes `input` up to the end of the next run of content, and returns that run, which may be empty.
  /// Consumes something whenever `input` is not empty, unless done() or failed(), and nothing past the body.
  [[nodiscard]] std::string_view next(std::string_view& input) noexcept;

  /// The sender closed in good order: that ends an `until_close` body and cuts any other unfinished one.
  void end_of_input() noexcept;

  /// How many of the coming bytes are sure to be content, and so need not pass through next().
  [[nodiscard]] std::uint64_t content_ahead() const noexcept;

  /// Accounts for `bytes` of content_ahead() that were moved another way.
  void skip(std::uint64_t bytes) noexcept;

  [[nodiscard]] bool done() const noexcept;
  [[nodiscard]] bool failed() const noexcept;

  /// The content so far.
  [[nodiscard]] std::uint64_t content_bytes() const noexcept;
};

/// Appends `content` as one chunk; nothing if it is empty.
void append_chunk(std::string& out, std::string_view content);

inline constexpr std::string_view last_chunk = "0\r\n\r\n";

}  // namespace throttlegate::http

#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "throttlegate/http/body.hpp"
#include "throttlegate/net/buffer.hpp"
#include "throttlegate/net/pipe.hpp"

namespace throttlegate::proxy {

/// Moves one body from an inbox to an outbox, and between those and their sockets. It reads no faster than the sink
/// takes, and writes the end of a body only after it has read it.
class BodyRelay {
 public:
  enum class Source : std::uint8_t { open, complete, cut, malformed, too_large };

  struct Options {
    http::Framing framing;
    bool write_chunks = false;
    bool keep_for_replay = false;  ///< Leave what was sent in the outbox, while it is small.
    bool closes_sink = false;      ///< The sink's stream ends with this body.
    std::uint64_t max_bytes = std::numeric_limits<std::uint64_t>::max();
  };

  BodyRelay(net::Inbox& in, net::Outbox& out, net::PipeShelf& pipes) noexcept : in_(in), out_(out), pipes_(pipes) {}

  void start(const Options& options) noexcept;

  /// Moves what has already been read to the outbox.
  void decode();

  /// One read and one write at most. False if nothing moved, and then the streams wake their waker.
  [[nodiscard]] bool step(net::Stream& source, net::Stream& sink);

  /// Like step(), but throws the content away.
  [[nodiscard]] bool discard(net::Stream& source);

  /// Prepares to send everything again, to another sink; false if the start is gone.
  [[nodiscard]] bool rewind() noexcept;

  [[nodiscard]] Source source() const noexcept { return source_; }
  [[nodiscard]] bool source_failed() const noexcept { return source_ > Source::complete; }
  [[nodiscard]] bool sink_failed() const noexcept { return sink_failed_; }
  [[nodiscard]] bool finished() const noexcept { return source_ == Source::complete && !waits_for_sink(); }
  [[nodiscard]] bool active() const noexcept { return !finished() && !source_failed() && !sink_failed_; }
  [[nodiscard]] bool waits_for_sink() const noexcept { return !out_.empty() || pipe_; }
  [[nodiscard]] std::uint64_t content_bytes() const noexcept { return decoder_.content_bytes(); }

 private:
  [[nodiscard]] bool read(net::Stream& source);
  [[nodiscard]] bool has_room() noexcept;
  void consume(bool keep_content);
  [[nodiscard]] bool is_worth_splicing(const net::Stream& source, const net::Stream& sink) const noexcept;
  [[nodiscard]] bool splice(net::Stream& source, net::Stream& sink);
  void note_end_of_source(net::Io result) noexcept;

  net::Inbox& in_;
  net::Outbox& out_;
  net::PipeShelf& pipes_;
  net::PipeShelf::Loan pipe_;  ///< Between steps, only while bytes wait in it.
  Options options_;
  http::BodyDecoder decoder_;
  Source source_ = Source::complete;
  bool sink_failed_ = false;
};

}  // namespace throttlegate::proxy

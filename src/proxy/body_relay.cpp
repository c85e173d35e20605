#include "body_relay.hpp"

namespace throttlegate::proxy {
namespace {

/// Past this the outbox takes no more until it is empty. It is also what a retry can send again: a head and 64 KiB.
constexpr std::size_t outbox_high_water = std::size_t{96} << 10;

}  // namespace

void BodyRelay::start(const Options& options) noexcept {
  options_ = options;
  decoder_ = http::BodyDecoder(options.framing);
  source_ = options.framing.has_body() ? Source::open : Source::complete;
  sink_failed_ = false;
}

bool BodyRelay::rewind() noexcept {
  sink_failed_ = false;
  return out_.rewind();
}

bool BodyRelay::has_room() noexcept {
  if (!options_.keep_for_replay || out_.bytes_held() >= outbox_high_water) out_.reclaim();
  return out_.bytes_held() < outbox_high_water;
}

void BodyRelay::consume(bool keep_content) {
  std::string_view input = in_.data();
  while (!input.empty() && !decoder_.done() && !decoder_.failed()) {
    const std::string_view content = decoder_.next(input);
    if (decoder_.content_bytes() > options_.max_bytes) {
      source_ = Source::too_large;
      return;
    }
    if (!keep_content) continue;
    if (options_.write_chunks) {
      http::append_chunk(out_.text(), content);
    } else {
      out_.text().append(content);
    }
  }
  in_.consume(in_.data().size() - input.size());

  if (decoder_.failed()) source_ = Source::malformed;
  if (!decoder_.done()) return;
  source_ = Source::complete;
  if (keep_content && options_.write_chunks) out_.text().append(http::last_chunk);
}

bool BodyRelay::read(net::Stream& source) {
  if (!in_.empty()) return true;
  const net::Io result = in_.fill(source);
  if (result == net::Io::closed) decoder_.end_of_input();
  if (result == net::Io::failed || (result == net::Io::closed && !decoder_.done())) source_ = Source::cut;
  return result != net::Io::blocked;
}

void BodyRelay::decode() {
  if (source_ == Source::open) consume(true);
}

bool BodyRelay::step(net::Stream& source, net::Stream& sink) {
  if (!active()) return false;
  bool moved = source_ == Source::open && has_room() && read(source);
  if (moved) decode();
  if (out_.empty() || source_failed()) return moved;

  const net::Io result = out_.flush(sink, options_.closes_sink && source_ == Source::complete);
  sink_failed_ = result == net::Io::failed || result == net::Io::closed;
  return moved || result != net::Io::blocked;
}

bool BodyRelay::discard(net::Stream& source) {
  if (source_ != Source::open || !read(source)) return false;
  if (source_ == Source::open) consume(false);
  return true;
}

}  // namespace throttlegate::proxy

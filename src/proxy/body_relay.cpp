#include "body_relay.hpp"

namespace throttlegate::proxy {
namespace {

/// Past this the outbox takes no more until it is empty. It is also what a retry can send again: a head and 64 KiB.
constexpr std::size_t outbox_high_water = std::size_t{96} << 10;

/// For less, a copy costs no more than the pipe's bookkeeping.
constexpr std::uint64_t min_spliced_bytes = std::uint64_t{32} << 10;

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
  note_end_of_source(result);
  return result != net::Io::blocked;
}

void BodyRelay::note_end_of_source(net::Io result) noexcept {
  if (result == net::Io::closed) decoder_.end_of_input();
  if (result == net::Io::failed || (result == net::Io::closed && !decoder_.done())) source_ = Source::cut;
}

bool BodyRelay::is_worth_splicing(const net::Stream& source, const net::Stream& sink) const noexcept {
  return options_.framing.kind == http::Framing::Kind::length && decoder_.content_ahead() >= min_spliced_bytes &&
         !options_.keep_for_replay && in_.empty() && !source.is_tls() && !sink.is_tls();
}

bool BodyRelay::splice(net::Stream& source, net::Stream& sink) {
  bool moved = false;
  if (pipe_->empty()) {
    const net::Transfer transfer = pipe_->fill(source, decoder_.content_ahead());
    decoder_.skip(transfer.bytes);
    note_end_of_source(transfer.state);
    if (decoder_.done()) source_ = Source::complete;
    moved = transfer.state != net::Io::blocked;
  }
  if (!pipe_->empty()) {
    const net::Io result = pipe_->flush(sink);
    sink_failed_ = result == net::Io::failed || result == net::Io::closed;
    moved = moved || result != net::Io::blocked;
  }
  if (pipe_->empty()) pipe_.reset();
  return moved;
}

void BodyRelay::decode() {
  if (source_ == Source::open) consume(true);
}

bool BodyRelay::step(net::Stream& source, net::Stream& sink) {
  if (!active()) return false;
  const bool may_splice = !pipe_ && is_worth_splicing(source, sink);
  if (may_splice && out_.empty()) {
    if (!sink.watch().poll(net::Direction::write)) return false;
    pipe_ = pipes_.take();
  }
  if (pipe_) return splice(source, sink);

  // The outbox must run empty before a pipe can take over.
  const bool reads = source_ == Source::open && (!may_splice || out_.empty());
  bool moved = reads && has_room() && read(source);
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

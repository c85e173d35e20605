#include "throttlegate/net/pipe.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "transfer.hpp"

namespace throttlegate::net {
namespace {

constexpr int pipe_bytes = 1 << 20;

}  // namespace

std::unique_ptr<Pipe> Pipe::open() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) return nullptr;
  auto pipe = std::make_unique<Pipe>();
  pipe->read_end_ = Descriptor(ends[0]);
  pipe->write_end_ = Descriptor(ends[1]);
  // Past the user's share of pipe memory this fails, and the pipe is too small to be of use.
  if (::fcntl(ends[1], F_SETPIPE_SZ, pipe_bytes) < 0) return nullptr;
  return pipe;
}

Transfer Pipe::fill(Stream& source, std::uint64_t most) {
  if (!source.poll_readable()) return {Io::blocked};
  const std::size_t size = std::min<std::uint64_t>(most, pipe_bytes);
  const Transfer transfer =
      transfer_of(source.watch(), Direction::read,
                  ::splice(source.descriptor(), nullptr, write_end_.get(), nullptr, size, SPLICE_F_NONBLOCK));
  held_ += transfer.bytes;
  return transfer;
}

Io Pipe::flush(Stream& sink) {
  if (!sink.watch().poll(Direction::write)) return Io::blocked;
  const Transfer transfer =
      transfer_of(sink.watch(), Direction::write,
                  ::splice(read_end_.get(), nullptr, sink.descriptor(), nullptr, held_, SPLICE_F_NONBLOCK));
  held_ -= transfer.bytes;
  return transfer.state;
}

PipeShelf::Loan PipeShelf::take() {
  std::unique_ptr<Pipe> pipe;
  if (!spare_.empty()) {
    pipe = std::move(spare_.back());
    spare_.pop_back();
  } else if (lent_ < max_pipes && now() >= next_attempt_) {
    pipe = Pipe::open();
    if (!pipe) next_attempt_ = now() + std::chrono::seconds(1);
  }
  if (pipe) ++lent_;
  return {pipe.release(), {this}};
}

void PipeShelf::PutBack::operator()(Pipe* pipe) const noexcept {
  std::unique_ptr<Pipe> owned(pipe);
  --shelf->lent_;
  // Bytes that are left in it must never reach another client.
  if (owned->empty()) shelf->spare_.push_back(std::move(owned));
}

}  // namespace throttlegate::net

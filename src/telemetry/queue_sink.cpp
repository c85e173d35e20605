#include "queue_sink.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <climits>
#include <thread>

#include "line.hpp"

namespace throttlegate::telemetry {
namespace {

using namespace std::chrono_literals;

/// 8192 lines of 512 bytes. Only what a burst has used becomes resident.
constexpr std::size_t queue_bytes = std::size_t{4} << 20;

/// After a batch the writer rests this long, so that in a flood no request pays for waking it.
constexpr auto gather_time = 5ms;
constexpr auto report_retry_time = 1s;
constexpr auto close_time = 1s;
constexpr int poll_ms = 100;

/// As many whole lines as a pipe takes atomically, so that another process's output cannot land inside one.
std::string_view next_chunk(std::string_view lines) noexcept {
  const std::string_view chunk = lines.substr(0, PIPE_BUF);
  const std::size_t last_break = chunk.rfind('\n');
  return last_break == std::string_view::npos ? chunk : chunk.substr(0, last_break + 1);
}

}  // namespace

// A duplicate, since an abandoned writer must not write to whatever gets the caller's number next.
QueueSink::QueueSink(int descriptor)
    : descriptor_(::fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)), is_terminal_(::isatty(descriptor) == 1) {
  queue_.reserve(queue_bytes);
  batch_.reserve(queue_bytes);
}

QueueSink::~QueueSink() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void QueueSink::set_format(base::LogFormat format) noexcept {
  if (format == base::LogFormat::automatic) format = is_terminal_ ? base::LogFormat::text : base::LogFormat::json;
  format_.store(format, std::memory_order_relaxed);
}

void QueueSink::log(const spdlog::details::log_msg& message) {
  std::unique_lock lock(mutex_);
  if (queue_.size() + message.payload.size() < queue_bytes) {
    queue_.append(message.payload.data(), message.payload.size());
    queue_ += '\n';
  } else {
    dropped_.fetch_add(1, std::memory_order_relaxed);
  }
  if (!writer_idle_) return;
  writer_idle_ = false;
  lock.unlock();
  changed_.notify_all();
}

void QueueSink::write_until_closed() {
  std::unique_lock lock(mutex_);
  while (!finished_) {
    const auto has_work = [this] { return closing_ || !queue_.empty(); };
    writer_idle_ = true;
    if (reported_ == dropped()) {
      changed_.wait(lock, has_work);
    } else {
      changed_.wait_for(lock, report_retry_time, has_work);
    }
    writer_idle_ = false;
    const bool is_last = closing_;
    batch_.swap(queue_);
    lock.unlock();

    const std::string_view lost = write_lines(batch_);
    dropped_.fetch_add(static_cast<std::uint64_t>(std::count(lost.begin(), lost.end(), '\n')),
                       std::memory_order_relaxed);
    batch_.clear();
    report_drops();

    lock.lock();
    finished_ = is_last;
    changed_.wait_for(lock, gather_time, [this] { return closing_; });
  }
  changed_.notify_all();
}

bool QueueSink::close() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
  if (changed_.wait_for(lock, close_time, [this] { return finished_; })) return true;
  abandoned_ = true;
  return false;
}

void QueueSink::report_drops() {
  const std::uint64_t total = dropped();
  if (total == reported_) return;
  std::string line;
  append_line(line, format(), {base::now(), Level::warn, "log.dropped", {{"count", total - reported_}}});
  line += '\n';
  if (write_lines(line).empty()) reported_ = total;
}

std::string_view QueueSink::write_lines(std::string_view lines) {
  // A line that a full disk cut short must not spoil the next one.
  if (within_line_ && write_some("\n") == 0) return lines;
  while (!lines.empty()) {
    const std::size_t written = write_some(next_chunk(lines));
    if (written == 0) break;
    lines.remove_prefix(written);
  }
  return lines;
}

// The descriptor's blocking mode is shared with other processes and is not ours to change, so poll comes first.
std::size_t QueueSink::write_some(std::string_view bytes) {
  while (descriptor_ >= 0 && !abandoned_) {
    pollfd output{.fd = descriptor_, .events = POLLOUT, .revents = 0};
    if (::poll(&output, 1, poll_ms) == 0) continue;

    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written > 0) {
      const auto size = static_cast<std::size_t>(written);
      within_line_ = bytes[size - 1] != '\n';
      return size;
    }
    if (written == 0 || (errno != EAGAIN && errno != EINTR)) break;
    std::this_thread::sleep_for(gather_time);  // Poll said yes and write said no: asking again at once could spin.
  }
  return 0;
}

}  // namespace throttlegate::telemetry

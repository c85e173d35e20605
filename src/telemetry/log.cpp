#include "throttlegate/telemetry/log.hpp"

#include <pthread.h>
#include <spdlog/logger.h>

#include <csignal>
#include <thread>

#include "line.hpp"
#include "queue_sink.hpp"

namespace throttlegate::telemetry {
namespace {

/// A thread started meanwhile takes no signal: a closed pipe gives it EPIPE, and SIGTERM goes to those who wait for it.
class SignalsBlocked {
 public:
  SignalsBlocked() noexcept {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

spdlog::level::level_enum spdlog_level(Level level) noexcept {
  switch (level) {
    case Level::debug: return spdlog::level::debug;
    case Level::info: return spdlog::level::info;
    case Level::warn: return spdlog::level::warn;
    case Level::error: return spdlog::level::err;
    case Level::off: break;
  }
  return spdlog::level::off;
}

}  // namespace

struct Log::Output {
  explicit Output(int descriptor) : sink(std::make_shared<QueueSink>(descriptor)), logger("throttlegate", sink) {
    logger.set_level(spdlog::level::trace);  // Log filters before it formats.
    const SignalsBlocked blocked;
    writer = std::thread([shared = sink] { shared->write_until_closed(); });
  }

  std::shared_ptr<QueueSink> sink;
  spdlog::logger logger;
  std::thread writer;
};

Log::Log(int descriptor, Level level, base::LogFormat format)
    : level_(level), output_(std::make_unique<Output>(descriptor)) {
  output_->sink->set_format(format);
}

Log::~Log() {
  if (output_->sink->close()) {
    output_->writer.join();
  } else {
    output_->writer.detach();  // It may be stuck in a write. It shares the sink, and ends when that returns.
  }
}

void Log::configure(Level level, base::LogFormat format) noexcept {
  output_->sink->set_format(format);
  level_.store(level, std::memory_order_relaxed);
}

void Log::write(Level level, std::string_view event, std::initializer_list<Attribute> attributes) {
  if (enabled(level)) write_unless_off(level, event, attributes);
}

void Log::write_unless_off(Level level, std::string_view event, std::initializer_list<Attribute> attributes) {
  if (!enabled(Level::error)) return;
  thread_local std::string line;
  line.clear();
  const base::Time now = base::now();
  append_line(line, output_->sink->format(), {now, level, event, attributes});
  output_->logger.log(now, {}, spdlog_level(level), spdlog::string_view_t(line.data(), line.size()));
}

std::uint64_t Log::dropped_lines() const noexcept { return output_->sink->dropped(); }

}  // namespace throttlegate::telemetry

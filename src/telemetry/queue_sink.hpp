#pragma once

#include <spdlog/sinks/sink.h>

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "throttlegate/base/log_settings.hpp"

namespace throttlegate::telemetry {

/// Queues finished lines for one thread that writes them in batches.
///
/// spdlog's own async logger does not fit: it wakes its thread and writes once for every line, and at exit it waits
/// for ever on an output that takes nothing.
class QueueSink final : public spdlog::sinks::sink {
 public:
  explicit QueueSink(int descriptor);
  ~QueueSink() override;

  /// Queues the line, or counts it as dropped.
  void log(const spdlog::details::log_msg& message) override;

  // Lines come formatted, and leave as soon as they can.
  void flush() override {}
  void set_pattern(const std::string& /*pattern*/) override {}
  void set_formatter(std::unique_ptr<spdlog::formatter> /*formatter*/) override {}

  /// The writing thread's whole work, until close().
  void write_until_closed();

  /// Waits up to a second for the queue to be written. False if the writer had to be abandoned.
  [[nodiscard]] bool close();

  void set_format(base::LogFormat format) noexcept;
  [[nodiscard]] base::LogFormat format() const noexcept { return format_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t dropped() const noexcept { return dropped_.load(std::memory_order_relaxed); }

 private:
  /// Returns the part of `lines` that could not be written.
  [[nodiscard]] std::string_view write_lines(std::string_view lines);
  [[nodiscard]] std::size_t write_some(std::string_view bytes);
  void report_drops();

  const int descriptor_;
  const bool is_terminal_;
  std::atomic<base::LogFormat> format_{base::LogFormat::json};
  std::atomic<std::uint64_t> dropped_{0};
  std::atomic<bool> abandoned_{false};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::string queue_;
  bool writer_idle_ = false;
  bool closing_ = false;
  bool finished_ = false;

  // The writer's own.
  std::string batch_;
  std::uint64_t reported_ = 0;
  bool within_line_ = false;
};

}  // namespace throttlegate::telemetry

#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "file_mapping.hpp"
#include "state_header.hpp"
#include "throttlegate/base/time.hpp"
#include "throttlegate/net/descriptor.hpp"
#include "throttlegate/net/loop.hpp"
#include "throttlegate/telemetry/log.hpp"

namespace throttlegate::store {

/// A MemoryTable's sets, kept in a file that no other gateway may use meanwhile.
class StateFile {
 public:
  /// Opens the file, or makes one, with room for `max_keys`. A damaged file is set aside. Throws, with a message for
  /// the operator and the file as it was, if it is in use, is of a later release or does not fit its disk.
  StateFile(std::string path, std::size_t max_keys, base::Time now, telemetry::Log& log);

  [[nodiscard]] std::span<CounterSet> sets() const noexcept;
  [[nodiscard]] const base::HashKey& hash_key() const noexcept { return header_.hash_key; }

  /// Waits for the file to fail under the running gateway, and logs it then.
  net::Task<> report_loss(net::Loop& loop) const;

 private:
  void lock();
  void open_existing();
  void set_aside(std::string_view damage);
  void repair();

  /// Puts a file of `set_count` sets in its place, with the counts so far.
  void replace(std::size_t set_count, base::Time now);

  std::string path_;
  std::string target_;  ///< Where the path leads, so that a symbolic link stays one.
  telemetry::Log& log_;
  net::Descriptor lock_;
  StateHeader header_{};
  std::unique_ptr<FileMapping> mapping_;
};

}  // namespace throttlegate::store

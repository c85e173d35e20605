#pragma once

#include <cstddef>
#include <span>

namespace throttlegate::store {

/// A file's bytes as memory. What is written there reaches the file even if the process is killed.
class FileMapping {
 public:
  /// Throws std::system_error.
  FileMapping(int descriptor, std::size_t size);
  FileMapping(const FileMapping&) = delete;
  FileMapping& operator=(const FileMapping&) = delete;
  ~FileMapping();

  [[nodiscard]] std::span<std::byte> bytes() const noexcept { return bytes_; }

  /// A file that is truncated under its mapping, or whose disk fails, would end the process with SIGBUS. From this
  /// call on the bytes turn into plain memory full of zeros instead. One mapping at a time has this guard.
  void guard() noexcept;

  /// Whether the guard has had to do so.
  [[nodiscard]] bool is_detached() const noexcept;

 private:
  std::span<std::byte> bytes_;
};

}  // namespace throttlegate::store

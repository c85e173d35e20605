#include "file_mapping.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <system_error>

namespace throttlegate::store {
namespace {

// A signal handler can reach nothing but globals.
std::atomic<const FileMapping*> guarded_mapping = nullptr;
std::atomic<const FileMapping*> detached_mapping = nullptr;

bool detach_if_within(const FileMapping& mapping, const void* address) noexcept {
  const std::span<std::byte> bytes = mapping.bytes();
  const auto offset = reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(bytes.data());
  if (offset >= bytes.size()) return false;
  // Another thread has met the same fault; ours ends once that one's new pages are in place.
  if (detached_mapping.exchange(&mapping) == &mapping) return true;
  constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
  return ::mmap(bytes.data(), bytes.size(), PROT_READ | PROT_WRITE, flags, -1, 0) == bytes.data();
}

/// Returning repeats the instruction that faulted.
void on_bus_error(int number, siginfo_t* info, void* /*context*/) {
  const FileMapping* mapping = guarded_mapping.load();
  if (mapping != nullptr && detach_if_within(*mapping, info->si_addr)) return;
  static_cast<void>(std::signal(number, SIG_DFL));
  static_cast<void>(std::raise(number));
}

}  // namespace

FileMapping::FileMapping(int descriptor, std::size_t size) {
  void* region = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (region == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
    throw std::system_error(errno, std::generic_category(), "it cannot be mapped into memory");
  }
  bytes_ = {static_cast<std::byte*>(region), size};
}

FileMapping::~FileMapping() {
  if (guarded_mapping == this) guarded_mapping = nullptr;
  if (detached_mapping == this) detached_mapping = nullptr;
  ::munmap(bytes_.data(), bytes_.size());
}

void FileMapping::guard() noexcept {
  guarded_mapping = this;
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, nullptr);
}

bool FileMapping::is_detached() const noexcept { return detached_mapping == this; }

}  // namespace throttlegate::store

#pragma once

#include <cstddef>

namespace throttlegate::net {

/// Small blocks from a per-thread free list, so that coroutine frames and pending waits cost no allocation.
[[nodiscard]] void* take_block(std::size_t bytes);
void return_block(void* block, std::size_t bytes) noexcept;

/// Makes `new` and `delete` of a derived class use those blocks.
struct Recycled {
  static void* operator new(std::size_t bytes) { return take_block(bytes); }
  static void operator delete(void* block, std::size_t bytes) noexcept { return_block(block, bytes); }
};

}  // namespace throttlegate::net

#include "throttlegate/net/recycler.hpp"

#include <array>
#include <new>

#if defined(__SANITIZE_ADDRESS__)
#define THROTTLEGATE_ASAN
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define THROTTLEGATE_ASAN
#endif
#endif

namespace throttlegate::net {
namespace {

constexpr std::size_t granule = 64;
constexpr std::size_t size_classes = 64;

#ifdef THROTTLEGATE_ASAN
// A recycled block would hide its use after free.
constexpr std::size_t max_spare_blocks = 0;
#else
constexpr std::size_t max_spare_blocks = 1024;
#endif

class FreeList {
 public:
  FreeList() = default;
  FreeList(const FreeList&) = delete;
  FreeList& operator=(const FreeList&) = delete;
  ~FreeList() {
    while (first_ != nullptr) ::operator delete(pop());
  }

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] bool full() const noexcept { return size_ == max_spare_blocks; }

  void push(void* block) noexcept {
    first_ = new (block) Spare{first_};
    ++size_;
  }

  void* pop() noexcept {
    Spare* block = first_;
    first_ = block->next;
    --size_;
    return block;
  }

 private:
  struct Spare {
    Spare* next;
  };

  Spare* first_ = nullptr;
  std::size_t size_ = 0;
};

thread_local std::array<FreeList, size_classes> free_lists;

constexpr std::size_t size_class(std::size_t bytes) noexcept { return (bytes + granule - 1) / granule; }

}  // namespace

void* take_block(std::size_t bytes) {
  const std::size_t index = size_class(bytes);
  if (index < size_classes && !free_lists[index].empty()) return free_lists[index].pop();
  return ::operator new(index* granule);
}

void return_block(void* block, std::size_t bytes) noexcept {
  const std::size_t index = size_class(bytes);
  if (index < size_classes && !free_lists[index].full()) {
    free_lists[index].push(block);
  } else {
    ::operator delete(block);
  }
}

}  // namespace throttlegate::net

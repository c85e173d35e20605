// Counts a process's calls of malloc in the file that TEST_ALLOCATIONS names.
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

void* __libc_malloc(size_t size);

static uint64_t* count;

__attribute__((constructor)) static void map_count(void) {
  count = mmap(NULL, sizeof *count, PROT_READ | PROT_WRITE, MAP_SHARED, open(getenv("TEST_ALLOCATIONS"), O_RDWR), 0);
}

void* malloc(size_t size) {
  if (count != NULL) __atomic_fetch_add(count, 1, __ATOMIC_RELAXED);
  return __libc_malloc(size);
}

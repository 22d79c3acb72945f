// An allocator for NumPy that keeps some freed results, since page faults cost more than a kernel.
//
// Its blocks are malloc's own, so it can hand any of them to realloc and free.

#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "cpu/runtime/cores.h"
#include "cpu/runtime/pages.h"
#include "ops/plan.h"

namespace pyops {
namespace {

// Only so many are kept, so that nothing is allocated under the lock.
constexpr int kMostBlocks = 64;

struct Block {
  void* data;
  size_t bytes;
};

std::mutex lock;
Block blocks[kMostBlocks];  // from the oldest
int block_count = 0;
size_t held_bytes = 0;
size_t least_bytes = 0;
size_t most_bytes = 0;

void* remove(int k) {
  const Block block = blocks[k];
  std::copy(blocks + k + 1, blocks + block_count--, blocks + k);
  held_bytes -= block.bytes;
  return block.data;
}

void release_all() {
  const std::lock_guard guard(lock);
  while (block_count > 0) std::free(remove(0));
}

void* allocate(void*, size_t bytes) {
  {
    // The newest that wastes at most a fifth of itself.
    const std::lock_guard guard(lock);
    for (int k = block_count - 1; k >= 0; --k) {
      if (blocks[k].bytes >= bytes && blocks[k].bytes - bytes <= bytes / 4) return remove(k);
    }
  }
  void* data = std::malloc(bytes);
  if (data == nullptr) release_all(), data = std::malloc(bytes);
  if (data != nullptr) cpu::advise_huge_pages(data, bytes);
  return data;
}

void release(void*, void* data, size_t) {
  const size_t bytes = malloc_usable_size(data);
  if (bytes < least_bytes || bytes > most_bytes) return std::free(data);
  cpu::advise_unneeded(data, bytes);
  const std::lock_guard guard(lock);
  while (block_count == kMostBlocks || held_bytes + bytes > most_bytes) std::free(remove(0));
  blocks[block_count++] = {data, bytes};
  held_bytes += bytes;
}

// PyDataMem_Handler, version 1.
const struct {
  char name[127] = "pyops";
  uint8_t version = 1;
  void* context = nullptr;
  decltype(&allocate) malloc = allocate;
  void* (*calloc)(void*, size_t, size_t) = [](void*, size_t count, size_t size) {
    return std::calloc(count, size);
  };
  void* (*realloc)(void*, void*, size_t) = [](void*, void* data, size_t bytes) {
    return std::realloc(data, bytes);
  };
  decltype(&release) free = release;
} handler;

}  // namespace
}  // namespace pyops

using namespace pyops;

// It keeps blocks of `least` bytes or more, up to `most` in all. The first call decides.
PYOPS_PRIVATE_API const void* pyops_private_numpy_allocator(int64_t least, int64_t most) {
  [[maybe_unused]] static const int once = [&] {
    least_bytes = least;
    most_bytes = most;
    return pthread_atfork([] { lock.lock(); }, [] { lock.unlock(); }, [] { lock.unlock(); });
  }();
  return &handler;
}

PYOPS_PRIVATE_API const char* pyops_private_numpy_allocator_name() { return "mem_handler"; }

PYOPS_PRIVATE_API void pyops_private_empty_cache() { release_all(); }

PYOPS_PRIVATE_API pyops_status pyops_private_memory_limit(int64_t* bytes) {
  return guard([&] { *bytes = cpu::memory_limit(); });
}

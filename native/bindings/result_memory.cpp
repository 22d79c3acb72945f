// An allocator for NumPy that keeps freed results for a moment, since page faults cost more than a
// kernel. Its blocks come from NumPy's own allocator, whose settings therefore hold.

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>

#include "cpu/runtime/cores.h"
#include "ops/plan.h"

namespace pyops {
namespace {

using Clock = std::chrono::steady_clock;

// Only so many are kept, so that nothing is allocated under the lock.
constexpr int kMostBlocks = 64;

// A block goes back to the system after this, since programs such as Dask's workers stop when their
// resident memory is high.
constexpr auto kIdleTime = std::chrono::seconds(1);

// PyDataMem_Handler, version 1.
struct Handler {
  char name[127];
  uint8_t version;
  void* context;
  void* (*malloc)(void*, size_t);
  void* (*calloc)(void*, size_t, size_t);
  void* (*realloc)(void*, void*, size_t);
  void (*free)(void*, void*, size_t);
};

struct Block {
  void* data;
  size_t bytes;
  Clock::time_point expiry;
};

const Handler* numpys = nullptr;
size_t least_bytes = 0;
size_t most_bytes = 0;

std::mutex lock;
Block blocks[kMostBlocks];  // from the oldest
int block_count = 0;
size_t held_bytes = 0;
bool is_watched = false;

void* remove(int k) {
  const Block block = blocks[k];
  std::copy(blocks + k + 1, blocks + block_count--, blocks + k);
  held_bytes -= block.bytes;
  return block.data;
}

// NumPy frees a large block without the interpreter.
void free_oldest() {
  const size_t bytes = blocks[0].bytes;
  numpys->free(numpys->context, remove(0), bytes);
}

void free_all() {
  const std::lock_guard guard(lock);
  while (block_count > 0) free_oldest();
}

// A thread runs this for as long as any block is kept.
void watch() {
  for (Clock::time_point expiry;; std::this_thread::sleep_until(expiry)) {
    const std::lock_guard guard(lock);
    while (block_count > 0 && blocks[0].expiry <= Clock::now()) free_oldest();
    if (block_count == 0) return void(is_watched = false);
    expiry = blocks[0].expiry;
  }
}

// The newest block that is at most a quarter larger.
void* take(size_t bytes) {
  const std::lock_guard guard(lock);
  for (int k = block_count - 1; k >= 0; --k) {
    if (blocks[k].bytes >= bytes && blocks[k].bytes - bytes <= bytes / 4) return remove(k);
  }
  return nullptr;
}

void* allocate(void* context, size_t bytes) {
  if (void* const kept = take(bytes)) {
    void* const trimmed = numpys->realloc(context, kept, bytes);
    return trimmed != nullptr ? trimmed : kept;
  }
  if (void* const data = numpys->malloc(context, bytes)) return data;
  free_all();
  return numpys->malloc(context, bytes);
}

void release(void* context, void* data, size_t bytes) {
  if (bytes < least_bytes || bytes > most_bytes) return numpys->free(context, data, bytes);
  const std::lock_guard guard(lock);
  while (block_count == kMostBlocks || held_bytes + bytes > most_bytes) free_oldest();
  blocks[block_count++] = {data, bytes, Clock::now() + kIdleTime};
  held_bytes += bytes;
  try {
    if (!is_watched) std::thread(watch).detach();
    is_watched = true;
  } catch (const std::exception&) {
    free_oldest();
  }
}

}  // namespace
}  // namespace pyops

using namespace pyops;

// It keeps blocks of `least` bytes or more, up to `most` in all. The first call decides.
PYOPS_PRIVATE_API const void* pyops_private_numpy_allocator(const void* given, int64_t least,
                                                            int64_t most) {
  const auto* const own = static_cast<const Handler*>(given);
  static const Handler handler = [&] {
    numpys = own, least_bytes = least, most_bytes = most;
    pthread_atfork([] { lock.lock(); }, [] { lock.unlock(); },
                   [] { is_watched = false, lock.unlock(), free_all(); });
    return Handler{"pyops", 1, own->context, allocate, own->calloc, own->realloc, release};
  }();
  return &handler;
}

PYOPS_PRIVATE_API const char* pyops_private_numpy_allocator_name() { return "mem_handler"; }

PYOPS_PRIVATE_API void pyops_private_empty_cache() { free_all(); }

PYOPS_PRIVATE_API pyops_status pyops_private_memory_limit(int64_t* bytes) {
  return guard([&] { *bytes = cpu::memory_limit(); });
}

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "cpu/runtime/tuning.h"

namespace pyops::cpu {

// PYOPS_NUM_THREADS, else OMP_NUM_THREADS, else the cores that the process may run on.
int thread_count();
void set_thread_count(int count);

// In a process that is one of many workers, the default is one thread and not the cores.
void note_worker_process();

// Tests set this, so that small arrays too are shared among threads and streamed.
inline std::atomic<bool> pretend_large{false};

using RangeFunction = void (*)(const void* body, int64_t begin, int64_t end);
void run_in_pool(int64_t count, int64_t bytes, RangeFunction function, const void* body);

// Calls body(begin, end) on ranges that partition [0, count). `bytes` is the memory that the whole
// job writes. A small job, or one that finds the pool busy, runs on the caller's thread alone. The
// caller gets the first exception that the body throws.
template <class Body>
void parallel_for(int64_t count, int64_t bytes, const Body& body) {
  if (bytes < 2 * kBytesPerThread && !pretend_large) return body(0, count);
  const RangeFunction call = [](const void* erased, int64_t begin, int64_t end) {
    (*static_cast<const Body*>(erased))(begin, end);
  };
  run_in_pool(count, bytes, call, &body);
}

// Calls body(begin, end, buffer), where each call has `size` uninitialised elements of its own.
template <class T, class Body>
void parallel_for_with(int64_t count, int64_t bytes, int64_t size, const Body& body) {
  parallel_for(count, bytes, [&](int64_t begin, int64_t end) {
    const std::unique_ptr<T[]> buffer(size > 0 ? new T[size] : nullptr);
    body(begin, end, buffer.get());
  });
}

}  // namespace pyops::cpu

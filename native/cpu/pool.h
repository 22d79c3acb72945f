#pragma once

#include <cstdint>

#include "cpu/tuning.h"

namespace pyops::cpu {

// PYOPS_NUM_THREADS, else OMP_NUM_THREADS, else the cores that the process may run on.
int thread_count();
void set_thread_count(int count);

using RangeFunction = void (*)(const void* body, int64_t begin, int64_t end);
void run_in_pool(int64_t count, int64_t bytes, RangeFunction function, const void* body);

// Calls body(begin, end), which must not throw, on ranges that partition [0, count). `bytes` is
// the memory that the whole job writes. A small job, or one that finds the pool busy, runs on the
// caller's thread alone.
template <class Body>
void parallel_for(int64_t count, int64_t bytes, const Body& body) {
  if (bytes < 2 * kBytesPerThread) return body(0, count);
  const RangeFunction call = [](const void* erased, int64_t begin, int64_t end) {
    (*static_cast<const Body*>(erased))(begin, end);
  };
  run_in_pool(count, bytes, call, &body);
}

}  // namespace pyops::cpu

#pragma once

// Copies between global and shared memory by a whole block. Both copies of a run have the same
// misalignment, so that their vectors agree.

#include <cuda_pipeline_primitives.h>

#include "cuda/runtime/tuning.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {

// Where a run's copy lies in a buffer that begins at a line, and is a line longer than the run.
template <class Unit>
__device__ __forceinline__ Unit* staged_like(void* buffer, const Unit* run) {
  return reinterpret_cast<Unit*>(static_cast<char*>(buffer) + misalignment(run, kLineBytes));
}

// Calls move_vector(k) for each aligned vector of a run, and move_unit(k) for the units around
// them.
template <class Unit, class MoveUnit, class MoveVector>
__device__ __forceinline__ void for_run(const Unit* run, uint32_t count, MoveUnit move_unit,
                                        MoveVector move_vector, uint32_t threads = kBlockThreads) {
  constexpr uint32_t V = kUnitsPerVector<Unit>;
  const uint32_t head =
      min(count, (V - misalignment(run, sizeof(uint4)) / uint32_t{sizeof(Unit)}) % V);
  const uint32_t tail = count - (count - head) % V;
  // Eight neighbouring lanes move one line.
  const uint32_t skew = misalignment(run + head, kLineBytes) / sizeof(uint4);
  const uint32_t turn = threadIdx.x - skew + (threadIdx.x < skew ? threads : 0);
  for (uint32_t k = head + turn * V; k < tail; k += threads * V) move_vector(k);
  if (threadIdx.x < head + count - tail) {
    move_unit(threadIdx.x < head ? threadIdx.x : tail + threadIdx.x - head);
  }
}

template <class Unit>
__device__ __forceinline__ void start_staging(Unit* copy, const Unit* run, uint32_t count,
                                              uint32_t threads = kBlockThreads) {
  for_run(
      run, count, [&](uint32_t k) { copy[k] = __ldg(run + k); },
      [&](uint32_t k) { __pipeline_memcpy_async(copy + k, run + k, sizeof(uint4)); }, threads);
  __pipeline_commit();
}

__device__ __forceinline__ void finish_staging() {
  __pipeline_wait_prior(0);
  __syncthreads();
}

}  // namespace pyops::cuda

#pragma once

#include "common/pad_computed/extension.h"
#include "cuda/runtime/walk.cuh"

namespace pyops::cuda {

// Gives each line a team of threads. A block has several teams, placed so that neighbouring threads
// read neighbouring cells. Both counts are powers of two.
struct Teams {
  uint32_t per_block;
  uint32_t members;
  uint32_t side_by_side;

  __device__ __forceinline__ uint32_t team() const {
    return side_by_side ? threadIdx.x & (per_block - 1) : threadIdx.x / members;
  }
  __device__ __forceinline__ uint32_t member() const {
    return side_by_side ? threadIdx.x / per_block : threadIdx.x & (members - 1);
  }
  // From a thread to the next member of its team.
  __device__ __forceinline__ uint32_t member_step() const { return side_by_side ? per_block : 1; }

  // Calls use(cell) for this member's cells among [begin, end), loading several before the first.
  template <class Cell, class Use>
  __device__ __forceinline__ void for_cells(const char* cells, int64_t stride, int64_t begin,
                                            int64_t end, Use use) const {
    constexpr int N = 8;
    const int64_t step = members * stride;
    int64_t k = begin + member();
    for (cells += k * stride; k + (N - 1) * members < end; k += N * members, cells += N * step) {
      Cell loaded[N];
#pragma unroll
      for (int j = 0; j < N; ++j) loaded[j] = load_number_if<Cell>(true, cells + j * step);
#pragma unroll
      for (int j = 0; j < N; ++j) use(loaded[j]);
    }
#pragma unroll 1
    for (; k < end; k += members, cells += step) use(load_number_if<Cell>(true, cells));
  }
};

// The least power of two that is at least `count`, but no more than `limit`.
inline uint32_t power_of_two_for(int64_t count, uint32_t limit) {
  uint32_t power = 1;
  while (power < count && power < limit) power *= 2;
  return power;
}

}  // namespace pyops::cuda

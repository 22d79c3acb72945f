#pragma once

#include "cuda/runtime/tuning.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {

// Collects the vectors that a warp cannot move whole, so that all its lanes then share their cells,
// and a rare edge does not hold up the lanes beside it. Lane l's vector j has the number 32 j + l.
class EdgeQueue {
 public:
  __device__ __forceinline__ EdgeQueue() {
    __shared__ uint8_t all[kBlockThreads / kWarpThreads][kVectorsPerThread * kWarpThreads];
    numbers_ = all[threadIdx.x / kWarpThreads];
  }

  // The whole warp calls this together.
  __device__ __forceinline__ void push(bool is_edge, int j) {
    const uint32_t lane = threadIdx.x % kWarpThreads;
    const uint32_t edges = __ballot_sync(kWholeWarp, is_edge);
    if (is_edge) numbers_[size_ + __popc(edges & ((1u << lane) - 1))] = j * kWarpThreads + lane;
    size_ += __popc(edges);
  }

  // Calls move(positions) with N cells a lane until all are done. Vectors have V cells, and vector
  // 0 begins at `start`. A lane that has no cell gets the position `none`.
  template <uint32_t V, int N, class Index, class Move>
  __device__ __forceinline__ void drain(Index start, Index none, Move move) const {
    if (size_ == 0) return;
    __syncwarp();
    for (uint32_t done = 0; done < size_ * V; done += N * kWarpThreads) {
      Index positions[N];
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const uint32_t k = done + j * kWarpThreads + threadIdx.x % kWarpThreads;
        positions[j] = k < size_ * V ? start + numbers_[k / V] * V + k % V : none;
      }
      move(positions);
    }
  }

 private:
  uint8_t* numbers_;
  uint32_t size_ = 0;
};

}  // namespace pyops::cuda

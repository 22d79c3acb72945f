#pragma once

#include "core/array_layout.h"
#include "core/divider.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {

// A Walk as a kernel argument. Positions are divided in 32 bits whenever the walk's count allows.
struct DeviceWalk {
  // Every step has extent 2 or more, so this serves any array of fewer than 2^37 cells.
  static constexpr int kMaxSteps = 36;

  struct Step {
    uint64_t extent;
    uint64_t wide_multiplier;
    int64_t stride;
    uint32_t multiplier;
    uint32_t shift;
  };

  int rank;
  int narrow;
  Step steps[kMaxSteps];

  DeviceWalk() = default;

  explicit DeviceWalk(const Walk& walk)
      : rank(walk.steps.size()), narrow(walk.count <= INT32_MAX), steps{} {
    for (int k = 0; k < rank && k < kMaxSteps; ++k) {
      const auto [extent, stride] = walk.steps[k];
      const Divider<uint64_t> wide(extent);
      steps[k] = {wide.divisor, wide.multiplier, stride,
                  narrow ? Divider<uint32_t>(extent).multiplier : 0, wide.shift};
    }
  }

  // Plans serve the CPU too, so this is checked only at a launch.
  void require_fit() const {
    if (rank > kMaxSteps) {
      fail(Status::unsupported, "an array has ", rank, " axes that cannot be merged; CUDA takes ",
           kMaxSteps);
    }
  }

  // Gives each position's byte offset, which is meaningless for a position past the end.
  template <int N>
  __device__ __forceinline__ void locate(const uint64_t (&position)[N],
                                         int64_t (&offset)[N]) const {
    narrow ? divide<uint32_t>(position, offset) : divide<uint64_t>(position, offset);
  }

  __device__ __forceinline__ int64_t offset_of(uint64_t position) const {
    int64_t offset[1];
    locate({position}, offset);
    return offset[0];
  }

 private:
  template <class Index>
  static __device__ __forceinline__ Index split(const Step& step, Index& rest) {
    const Index multiplier = sizeof(Index) == 4 ? step.multiplier : step.wide_multiplier;
    const Index whole = rest;
    rest = Divider<Index>::quotient(whole, multiplier, step.shift);
    return whole - rest * static_cast<Index>(step.extent);
  }

  template <class Index, int N>
  __device__ __forceinline__ void divide(const uint64_t (&position)[N],
                                         int64_t (&offset)[N]) const {
    Index rest[N];
#pragma unroll
    for (int j = 0; j < N; ++j) rest[j] = position[j], offset[j] = 0;
#pragma unroll 1
    for (int k = 0; k < rank - 1; ++k) {
#pragma unroll
      for (int j = 0; j < N; ++j) offset[j] += uint64_t{split(steps[k], rest[j])} * steps[k].stride;
    }
#pragma unroll
    for (int j = 0; j < N; ++j) offset[j] += uint64_t{rest[j]} * steps[rank - 1].stride;
  }
};

}  // namespace pyops::cuda

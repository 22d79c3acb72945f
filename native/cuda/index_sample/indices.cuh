#pragma once

#include "common/index_sample/layout.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {

inline uint64_t stride_bits(const Walk& walk) {
  uint64_t bits = 0;
  for (const Walk::Step& step : walk.steps) bits |= step.stride;
  return bits;
}

// The widest unit that divides all that went into `bits`.
inline int unit_of(uint64_t bits) { return 1 << __builtin_ctzll(bits | sizeof(uint4)); }

struct Indices {
  IndexRule rule;
  const char* data;
  int* bad;  // may be null

  // Narrow indices get their sign in resolve, so that nothing here waits for them.
  template <int N>
  __device__ __forceinline__ void load(const int64_t (&offset)[N], const bool (&wanted)[N],
                                       int64_t (&index)[N]) const {
    if (rule.size == 8) {
#pragma unroll
      for (int j = 0; j < N; ++j) index[j] = load_number_if<int64_t>(wanted[j], data + offset[j]);
    } else {
#pragma unroll
      for (int j = 0; j < N; ++j) index[j] = load_number_if<uint32_t>(wanted[j], data + offset[j]);
    }
  }

  // Turns loaded indices into slots. Those that have none, or are not wanted, become negative.
  template <int N>
  __device__ __forceinline__ void resolve(const bool (&wanted)[N], int64_t (&index)[N]) const {
    if (rule.size != 8) {
#pragma unroll
      for (int j = 0; j < N; ++j) index[j] = static_cast<int32_t>(index[j]);
    }
    bool plain = !rule.ignores;
#pragma unroll
    for (int j = 0; j < N; ++j)
      plain &= static_cast<uint64_t>(index[j]) < static_cast<uint64_t>(rule.extent);
    if (!plain) {
#pragma unroll
      for (int j = 0; j < N; ++j) {
        index[j] = rule.slot_of(index[j]);
        if (index[j] == IndexRule::kBad && wanted[j] && bad != nullptr) *bad = 1;
      }
    }
#pragma unroll
    for (int j = 0; j < N; ++j) index[j] = wanted[j] ? index[j] : IndexRule::kSkip;
  }
};

}  // namespace pyops::cuda

#pragma once

// The constants of lrn on CUDA. Shares are of a copy's speed, on an H100 80GB HBM3.

#include <cstdint>

#include "core/portable.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

// lrn's strips. Windows that reach this far have kernels of their own, with fewer registers.
constexpr int kShortReach = 2;

struct StripShape {
  int channels;
  int threads;
};

// Forwards, rows that are not aligned lose at each block's ends: float32 planes of 55 x 55 reach
// 78% with 128 threads and 91% with 512. Backwards, registers run out: with 512 it is 78%, and with
// 128, 101%. Longer strips repeat less of their halos.
PYOPS_INLINE constexpr StripShape strip_shape(int element_size, int reach, bool backward) {
  if (backward) return {reach <= kShortReach || element_size == 8 ? 8 : 16, 128};
  return element_size == 2 ? StripShape{16, 256} : StripShape{8, 512};
}

// The half types are bound by their arithmetic backwards, so wide windows walk longer strips, cut
// until there are this many. That gains 20 points; float32 loses 10 by it.
constexpr int64_t kWalksToFillDevice = 512 << 10;
constexpr int kWalkThreads = 128;
constexpr int kWalkChannels = 8;

// Packs that a lane loads before it computes, in lrn with channels last. Doubles run out of
// registers, and lose 15 points backwards with two.
template <class T>
constexpr int kWindowRounds = sizeof(T) == 8 ? 1 : 2;

}  // namespace pyops::cuda

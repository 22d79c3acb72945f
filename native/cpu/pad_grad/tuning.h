#pragma once

// The constants of pad_grad on the CPU.

#include <cstdint>

#include "cpu/runtime/tuning.h"

namespace pyops::cpu {

// pad's gradient folds whole blocks if no more than this share of its cells has one source, if the
// pads make the array this many times as large, or if its rows are shorter than this. That is 3 to
// 5 times as fast on small volumes, and half as fast on long rows with narrow pads. A block fits
// the L2 cache.
constexpr double kMostPlainShare = 0.92;
constexpr double kLeastFoldedGrowth = 1.5;
constexpr int64_t kLeastPadGradRowCells = 32;
constexpr int64_t kPadGradBlockBytes = 128 << 10;

}  // namespace pyops::cpu

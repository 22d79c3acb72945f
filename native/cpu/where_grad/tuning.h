#pragma once

// The constants of where_grad on the CPU.

#include <cstdint>

#include "cpu/runtime/tuning.h"

namespace pyops::cpu {

// where's gradient takes chunks of this size. Their rows are added one by one from this width on;
// the sums of narrower ones stay in registers.
constexpr int64_t kFoldChunkCells = 512;
constexpr int64_t kLeastFoldedRowCells = 64;

// Runs of up to this many terms are summed last, so that memory is read in its own order. That
// is 5 to 8 times as fast with runs of 3 to 6, 1.4 times with 49, and no faster from 169.
constexpr int64_t kMostFoldBlockCells = 128;
static_assert(kMostFoldBlockCells <= kFoldChunkCells);

// A task takes this many columns, unless threads would then lack work. On rows of 600 to 17,000
// that is 1.3 to 2 times as fast as a chunk's width, since memory is read in longer runs.
constexpr int64_t kFoldTileCells = 4 << 10;
static_assert(kFoldChunkCells <= kFoldTileCells);

}  // namespace pyops::cpu

#pragma once

// The constants of pad_computed on the CPU.

#include <cstdint>

#include "cpu/runtime/tuning.h"

namespace pyops::cpu {

// pad's computed modes take this many lines side by side, whose states fit the L1 cache, and cut
// a statistic of few lines into up to this many tasks.
constexpr int64_t kLinesPerTile = 1024;
constexpr int64_t kStatisticTasks = 64;

// A median copies lines in tiles of this size, or of one line in this many if that is more. Narrow
// tiles read each cache line several times.
constexpr int64_t kMedianTileBytes = 384 << 10;
constexpr int64_t kLinesPerMedianCopy = 64;

// A sweep works in bands that fit the L2 cache beside the states of a row's lines, and keeps this
// much memory for the states of its slices.
constexpr int64_t kSweepBandBytes = 128 << 10;
constexpr int64_t kMaxSweptRowCells = 32 << 10;
constexpr int64_t kSweepStateBytes = 512 << 10;

}  // namespace pyops::cpu

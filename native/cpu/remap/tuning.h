#pragma once

// The constants of remap on the CPU.

#include <cstdint>

#include "cpu/runtime/tuning.h"

namespace pyops::cpu {

// Rows from this size on are copied run by run; shorter ones are shuffled.
constexpr int64_t kLongRowBytes = 512;

// The largest cell that is compiled to shuffles: it bounds the time to plan, and the table.
constexpr int64_t kMaxShuffledCellBytes = 1024;

// Small cells are compiled in groups of about this size, so that most steps fill a vector.
constexpr int64_t kShuffleGroupBytes = 240;

// An array of a batch takes about a microsecond to plan, in which a walk writes this much.
constexpr int64_t kMostWalkedBytes = 8 << 10;

}  // namespace pyops::cpu

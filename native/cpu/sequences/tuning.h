#pragma once

// The tuning constants of pack, unpack, masks, and flips and rolls by sample on the CPU.

#include "cpu/runtime/tuning.h"

namespace pyops::cpu {

// A task finds the starts of this many samples at a time, in the L1 cache. Only the first start of
// each such group is kept for the whole call.
constexpr int64_t kGroupSamples = 1024;

// Rows up to this size are written with as many stores as the longest could need, which costs less
// than the branches that random lengths mispredict.
constexpr int64_t kShortRowBytes = 256;

// Planes of short lines that all roll alike are shuffled, if there are enough to pay for finding
// the shuffles. Small ones go in groups.
constexpr int64_t kShuffledPlaneBytes = 8 << 10;
constexpr int64_t kLeastShuffledPlanes = 256;
constexpr int64_t kPlaneGroupBytes = 256;

// Finding the pieces of a rolled line takes as long as moving about this much, so shorter lines
// share that work.
constexpr int64_t kRolledLineBytes = 1 << 10;

// A roll whose two innermost axes have at most this many items moves blocks of short axes by a
// table of their sources, which stays in the L1 cache.
constexpr int64_t kShortPlaneItems = 32;
constexpr int64_t kRolledBlockItems = 2048;

// Shorter runs go to a Streamer through its buffer.
constexpr int64_t kStreamedRunBytes = 256;

}  // namespace pyops::cpu

#pragma once

// The constants of remap on CUDA. Shares are of a copy's speed, on an H100 80GB HBM3.

#include <cstdint>

#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

// Edge units per vector up to which the rows kernel is at the floor. float32 rows of 226 have 0.1
// and reach 98%; rows of 58 have 0.4 and reach 94%, against 97% staged.
constexpr double kFewEdgeUnits = 0.25;

// Beyond these the gather is faster: it reaches about 90% with words, 50% with halves and 25% with
// bytes.
constexpr double kManyEdgeWords = 0.75;
constexpr double kManyEdgeBytes = 8;

// Rough counts of instructions, by which its cell is chosen: to move a unit, and to map a position
// along one axis.
constexpr double kStagedMoveCost = 5;
constexpr double kAxisCost = 12;

// An edge pad of this many cells is staged through the L1 cache. That takes float32 pixels of 17
// channels from 79% to 94% with pads of 16, and from 20% to 78% with pads of 159.
constexpr int64_t kLeastCachedRepeats = 16;

}  // namespace pyops::cuda

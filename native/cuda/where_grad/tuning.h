#pragma once

// The constants of where_grad on CUDA. Shares are of a copy's speed, on an H100 80GB HBM3.

#include <cstdint>

#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

// A thread's cells of a fold's tile, and the tiles over which it spreads the cost of finding them.
// 128 tiles gained nothing.
constexpr int kFoldCellsPerThread = 8;
constexpr int64_t kFoldStepsPerBlock = 32;

// A tile's runs in memory are this long, if they can be, before it prefers the summed axes. 1024
// leaves too few blocks where 1 MiB holds few slices, and loses up to 17 points; 256 loses up
// to 30.
constexpr int64_t kFoldRunCells = 512;

// The slices of a sum that a lane loads before it adds them. One at a time, 1,980 took 26 us.
constexpr int kSlicesPerLane = 16;

// A mask that is broadcast more often than this stays in the L2 cache, and is not asked for ahead.
// Asking for one of a few bytes loses up to 53 points.
constexpr int64_t kMostFetchedMaskRepeats = 64;

// The fold's blocks that an H100 holds. A few slices make whole waves of these.
constexpr int64_t kResidentFoldBlocks = 3 * 132;

}  // namespace pyops::cuda

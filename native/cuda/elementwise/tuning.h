#pragma once

// The constants of elementwise on CUDA. Shares are of a copy's speed, on an H100 80GB HBM3.

#include <cstdint>

#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

// Rows that are not whole packs go in packs from this many on; one pack of each is then an edge.
constexpr int kPacksPerRow = 8;

// A shorter operand has too many packs near its ends to be shifted into place: float64 with a mask
// of 19 bytes reaches 97% a cell at a time, and 61% in packs.
constexpr int64_t kLeastShiftedBytes = 96;

// Cells of a word or more are near the floor one at a time; narrower ones are gathered into packs.
constexpr int kLeastGatheredCells = 8;

}  // namespace pyops::cuda

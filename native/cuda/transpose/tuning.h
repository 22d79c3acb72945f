#pragma once

// The constants of transpose on CUDA.

#include <cstdint>

#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

// A tile's input and output together.
constexpr int64_t kTileBytes = 32 << 10;

// Small arrays get smaller tiles, down to an eighth, until there are about this many.
constexpr int64_t kLeastTiles = 512;

// A warp writes this many neighbouring vectors of a run, a cache line, and as many of the next
// runs.
constexpr int64_t kLanesPerRun = 8;

}  // namespace pyops::cuda

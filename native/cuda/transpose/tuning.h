#pragma once

// The constants of transpose on CUDA.

#include <cstdint>

#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

// A tile's input and output together. 32 KiB lost up to 4 points on rows that are not aligned.
constexpr int64_t kTileBytes = 48 << 10;

// Input runs of this size are staged as they lie within a line, and shorter ones within a sector.
constexpr int64_t kLeastLinedBytes = 192;

// Small arrays get smaller tiles, down to an eighth, until there are about this many.
constexpr int64_t kLeastTiles = 512;

// A warp writes up to this many neighbouring vectors of a run, and as many of the next runs.
constexpr int64_t kLanesPerRun = 16;

// Output runs that do not begin at a sector are this many times as long as the input's, since their
// ends cost more. That saves up to a quarter of the time, and would cost aligned ones up to 7%.
constexpr double kUnalignedOutShare = 4;

}  // namespace pyops::cuda

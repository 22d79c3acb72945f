#pragma once

// The constants of resize on CUDA. Shares are of a copy's speed, on an H200.

#include <cstdint>
#include <cstdlib>

#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

inline int64_t tuned(const char* name, int64_t value) {
  const char* text = getenv(name);
  return text ? atoll(text) : value;
}

// A thread of the walk makes up to so many rows, and fewer until there are enough threads.
#define kMostWalkRows tuned("WALK_ROWS", 32)
constexpr int64_t kLeastWalkRows = 4;
#define kEnoughWalkThreads tuned("WALK_THREADS", 1 << 20)

// It asks for the input's row that is so far ahead.
#define kWalkRowsAhead tuned("WALK_AHEAD", 4)

// A block of the tiles keeps so many quads of floats in shared memory, or half as many of doubles.
constexpr int kTileQuads = 2048;
constexpr int kTileTableBytes = 17 << 9;
constexpr int kMostPassQuads = 32;
constexpr int kMostTileColumns = 256;
constexpr int kMostTileRows = 128;
constexpr int kMostTileChannels = 32;
constexpr int64_t kMostTilePlanes = 1024;

// Where extents are data, an axis's table has so many weights to spare, and room for at least so
// many taps of each cell. A window that needs more is made cell by cell.
constexpr int64_t kSpareWeights = 2048;
constexpr int64_t kLeastRoomForTaps = 16;

// A block takes fewer planes, and then fewer rows, until there are so many blocks.
#define kEnoughTiles tuned("TILES", 4096)
#define kLeastTileRows tuned("TILE_ROWS", 16)

// Where cells are made one by one, a team of up to a warp shares a cell that has so many taps for
// each of its threads.
constexpr int64_t kTapsPerThread = 16;

}  // namespace pyops::cuda

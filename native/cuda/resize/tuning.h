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
#define kMostWalkRows tuned("WALK_ROWS", 64)
constexpr int64_t kLeastWalkRows = 4;
#define kEnoughWalkThreads tuned("WALK_THREADS", 1 << 20)

// It asks for the input's row that is so far ahead.
#define kWalkRowsAhead tuned("WALK_AHEAD", 4)

// What a block of the tiles keeps in shared memory, of which a multiprocessor holds four. Quads
// and weights count half if they are doubles.
constexpr int kTileQuads = 2048;
constexpr int kTileColumnWeights = 1536;
constexpr int kTileRowWeights = 288;  // quads
constexpr int kMostTileColumns = 256;
constexpr int kMostTileRows = 128;
constexpr int kMostTileChannels = 32;

// A block takes fewer planes, and then fewer rows, until there are so many blocks.
#define kEnoughTiles tuned("TILES", 4096)
#define kLeastTileRows tuned("TILE_ROWS", 32)

// Where cells are made one by one, a team of up to a warp shares a cell that has so many taps for
// each of its threads.
constexpr int64_t kTapsPerThread = 16;

}  // namespace pyops::cuda

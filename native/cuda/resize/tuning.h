#pragma once

// The constants of resize on CUDA. Shares are of a copy's speed, on an H200.

#include <cstdint>

#include "core/arithmetic.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

// A thread of the walk makes up to so many rows, and fewer until there are enough threads. With two
// taps it is quicker to start. Where it also stores whole vectors and at most doubles the rows,
// short bands keep the stores nearer together, which gains 6 points.
constexpr int64_t kMostWalkRows = 64;
constexpr int64_t kMostTwoTapRows = 32;
constexpr int64_t kMostLightRows = 16;
constexpr int64_t kLeastWalkRows = 4;
constexpr int64_t kEnoughWalkThreads = 1 << 18;

// It asks for the input's row that is so far ahead.
constexpr int64_t kWalkRowsAhead = 4;

// A block of the tiles keeps so many quads of floats in shared memory, or half as many of doubles.
constexpr int kTileQuads = 2048;
constexpr int kTileTableBytes = 17 << 9;
constexpr int kMostPassQuads = 32;
constexpr int kMostTileColumns = 256;
constexpr int kMostTileRows = 128;
constexpr int kMostTileChannels = 32;
constexpr int64_t kMostTilePlanes = 1024;

// Bytes need fewer registers, and with smaller tables a fifth block fits. That gains 6%.
constexpr int kByteTileBlocks = lesser(5, kMostResidentBlocks);
constexpr int kByteTileTableBytes = 11 << 9;

// Where extents are data, an axis's table has so many weights to spare, and room for at least so
// many taps of each cell. A window that needs more is made cell by cell.
constexpr int64_t kSpareWeights = 2048;
constexpr int64_t kLeastRoomForTaps = 16;

// A block takes fewer planes, and then fewer rows, until there are so many blocks.
constexpr int64_t kEnoughTilesOfPlanes = 2048;
constexpr int64_t kEnoughTiles = 4096;
constexpr int64_t kLeastTileRows = 16;

// Where cells are made one by one, a team of up to a warp shares a cell that has so many taps for
// each of its threads.
constexpr int64_t kTapsPerThread = 16;

}  // namespace pyops::cuda

#pragma once

// The constants of resize on a CPU.

#include <cstdint>

namespace pyops::cpu {

// A tile's tables cover at most so many columns and rows, and are kept for the next tile.
constexpr int64_t kMostTileColumns = 4096;
constexpr int64_t kMostTileRows = 1024;
constexpr int64_t kMostTileChannels = 64;

// A pixel of more channels is deep, and so is one of these many if they fill whole vectors. A tile
// then takes more of them.
constexpr int64_t kLeastDeepChannels = 24;
constexpr int64_t kMostDeepChannels = 512;

// Rows are cut into bands, down to this height, until there are so many tiles for the threads.
constexpr int64_t kLeastTileRows = 32;
constexpr int64_t kEnoughTiles = 64;

// A tile that sums several windows has at most so many cells, and stays in the L2 cache.
constexpr int64_t kMostSummedCells = 64 << 10;

// The cells of a row that are read, and that are written, at once. The rows of both, side by side,
// stay in the L1 cache.
constexpr int64_t kPieceCells = 384;

// Where the rows multiply by so much, the input's are first resized along the row, so many at once.
constexpr double kLeastGrowth = 1.5;
constexpr int64_t kResizedRows = 32;

// Longer sums are made in double precision.
constexpr int64_t kMostFloatTaps = 16 << 10;

}  // namespace pyops::cpu

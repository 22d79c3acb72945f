#pragma once

// The constants of crop's CPU kernels.

#include <cstdint>

namespace pyops::cpu {

// A piece's buffers, of up to this size each, stay in the L1 cache together.
constexpr int64_t kCropPieceBytes = 4 << 10;

// An innermost axis of up to this many cells, if it is taken whole, is a part of the next one's.
constexpr int64_t kMostPixelCells = 64;

// A tile has at most this many cells, and reads about this much memory, which stays in the L2 cache
// for the tiles of the other channels.
constexpr int64_t kCropTileCells = 16 << 10;
constexpr int64_t kCropTileSourceBytes = 128 << 10;

// Finding a window's shuffles costs about as much as moving this many rows a cell at a time.
constexpr int64_t kLeastShuffledRows = 8;

// Up to this size the next window's source is asked for whole.
constexpr int64_t kSmallSourceBytes = 8 << 10;

// The sums of a tile of the gradient.
constexpr int64_t kSumTileBytes = 16 << 10;

}  // namespace pyops::cpu

#pragma once

#include "cpu/runtime/tuning.h"

namespace pyops::cpu {

// A tile's buffer stays in the L2 cache. A large float32 matrix is a sixth slower in tiles of 32
// KiB.
constexpr int64_t kTileBytes = 128 << 10;

// A result up to this size stays there too, and is written without the buffer.
constexpr int64_t kMostUnbufferedBytes = 512 << 10;

// So is a tile with this many runs at most, such as the planes of pixels: that is a third faster.
constexpr int64_t kFewRuns = 8;

// An operator that copies some operands first works in pieces whose copies have about this size.
constexpr int64_t kPieceBytes = 256 << 10;

// A piece grows beyond that until its runs are this long, as long as there are so many pieces.
constexpr int64_t kLeastPieceRunBytes = 64;
constexpr int64_t kLeastLargePieces = 16;

// Operands that the kernel reads where they lie get runs that are longer by this factor, since only
// the copies ask for the next run ahead of time.
constexpr int64_t kDirectRunFactor = 8;

}  // namespace pyops::cpu

#pragma once

// The tuning constants of pack, unpack, masks, and flips and rolls by sample on CUDA.

#include "core/arithmetic.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

// Units, or vectors, that a thread loads before it stores any. Two vectors lost up to 5% where rows
// are long, and four 10% on unpack.
constexpr int kSequenceUnitsPerThread = 4;
constexpr int kSequenceVectorsPerThread = 3;

// On a multiprocessor. Left to choose, the compiler spills values that are still being loaded.
constexpr int kSequenceVectorBlocks = lesser(5, kMostResidentBlocks);

// Rows up to this size go in tiles of whole rows: staged ones if their unit is less than a word.
// Staged tiles of 8 KiB took up to 60% longer.
constexpr int64_t kTiledRowBytes = 2048;
constexpr int64_t kStagedRowsBytes = 16 << 10;
constexpr int64_t kDirectRowsBytes = 32 << 10;
constexpr int kTileUnitsPerThread = 8;

// A block adds up this many lengths at once. For a batch that is no larger each block does so for
// itself, and a call is one launch with no scratch memory.
constexpr int kScannedPerThread = 4;
constexpr int kScannedSamples = kScannedPerThread * kBlockThreads;

// From this size of a result, two more launches cost less than those sums in every block.
constexpr int64_t kSharedStartsBytes = 64 << 20;

// A larger batch is cut into at most this many parts, whose sums each block then adds up.
constexpr int kMostScannedParts = 1024;

// Lengths that span up to this many bytes are checked on the host, which saves a launch.
constexpr int64_t kHostCheckedBytes = 32 << 10;

// A longer sum of unpack's gradient is shared among a warp, unless the lanes' own sums coalesce.
constexpr int kMostTermsPerLane = 64;

}  // namespace pyops::cuda

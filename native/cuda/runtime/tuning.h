#pragma once

// The constants that CUDA kernels share. Shares are of a copy's speed, on an H100 80GB HBM3.

#include <cstdint>

namespace pyops::cuda {

constexpr int kWarpThreads = 32;

// 128 was within 2 points of this on every remap.
constexpr int kBlockThreads = 256;

// The most such blocks that a kernel may ask to have on a multiprocessor.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr int kMostResidentBlocks = 4;
#else
constexpr int kMostResidentBlocks = 6;
#endif

// Vectors per thread in the rows kernel. 4 lost 4 points on float32 rows of 58, whose edges a warp
// then moves in twice as many rounds.
constexpr int kVectorsPerThread = 2;

// Units per thread where they move one at a time: 32 KiB of words in flight per multiprocessor.
constexpr int kUnitsPerThread = 4;

// From this size a plain innermost axis is a row of its own, not a cell of the next axis.
constexpr int64_t kLongCellBytes = 512;

// A staged tile's input and output together, of which a multiprocessor holds five. Tiles of 28 KiB
// lost 19 points on uint8 planes of 64 x 64.
constexpr int64_t kStagedTileBytes = 44 << 10;

// Sums are cut into slices until there are about this many blocks: two waves on an H100. It is not
// read from the device, so that a sum has the same bits on all.
constexpr int64_t kBlocksToFillDevice = 2048;
constexpr int64_t kStatisticTermsPerThread = 16;  // of pad's statistics
constexpr int64_t kMaxPartialSums = (1 << 20) / sizeof(double);

// Two stores that share a sector cost more than two whole sectors. So the vectors of a run of this
// size begin at a sector, which saves up to a fifth of the time where rows are not aligned.
constexpr int64_t kSectorBytes = 32;
constexpr int64_t kLeastSectoredBytes = 128;

// An asynchronous copy to shared memory reads a sector twice unless both addresses lie alike within
// their sectors, and is quickest where they lie alike within their lines.
constexpr int kLineBytes = 128;

constexpr int64_t kSharedBytes = 48 << 10;

// The pool keeps up to this fraction of the device's memory between synchronisations, and leaves
// the rest to other libraries.
constexpr int kPoolKeepsOneIn = 8;

// Retired buffers cost a wait for the whole device, so they are freed in batches of this size.
constexpr int64_t kMaxRetiredBytes = 256 << 20;
constexpr int64_t kRetiredBufferOverhead = 4 << 10;

}  // namespace pyops::cuda

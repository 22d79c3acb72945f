#pragma once

// The constants of pad_grad on CUDA. Shares are of a copy's speed, on an H100 80GB HBM3.

#include <cstdint>

#include "core/portable.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

// The rows kernel of pad's gradient reaches 98% on float32 planes of 64 x 64 with this many vectors
// a thread, and 91% with two. Shorter rows than this are staged in shared memory.
constexpr int kPadGradVectorsPerThread = 4;
constexpr int64_t kMostStagedRowBytes = 4 << 10;

// Tiles of 14 KiB lost up to 30 points. Longer cells, such as channels, are rows of their own.
constexpr int64_t kPadGradTileBytes = 28 << 10;
constexpr int64_t kMostStagedCellBytes = 128;

// Whole padded blocks, and the sums of their first fold, are staged if less than this share of
// their cells has one source.
constexpr double kMostFoldedPlainShare = 0.65;
constexpr int64_t kFoldedTileBytes = 44 << 10;

// An edge pad of this width has threads of its own: float16 planes with pads of 82 reach
// 70%, not 27%. Pads of 4 lose up to 20 points by it.
constexpr int64_t kLeastSummedEdgePad = 8;

// With more source rows than this to a row, they are summed before the line is folded: float64
// planes of 6 rows with pads of 3 then reach 90%, not 64%.
constexpr double kMostSourcesPerStagedRow = 1.6;

// A cell with more sources than this is summed an axis at a time, or by a whole block, which asks
// for an edge row's later sources. 2 rows ahead did as well as 4.
constexpr int64_t kMostTermsPerThread = 256;
constexpr uint32_t kEdgeRowsAhead = 4;

// The items of a batch whose same cell a thread sums: as many as leave registers for four blocks.
PYOPS_INLINE constexpr int pad_grad_items_per_thread(int size) { return size == 8 ? 8 : 16; }

// That kernel takes cells of up to this many sources, since a warp waits for its slowest lane. On
// volumes with few it reaches 68 to 93%, against 30 to 60% with an axis folded at a time.
constexpr int64_t kMostBatchTerms = 512;
constexpr int64_t kFewVolumeTerms = 64;

// It also takes half types if less than this share of their cells has one source, which
// gains up to 36 points and loses up to 10.
constexpr double kMostBatchedHalfPlainShare = 0.85;

// Staging is slow for a row with more than two sources. If there is one, and the mean is above
// this, the planes are batched too: float16 ones of 11 rows with an edge pad of 4 reach 80%, not
// 54%.
constexpr double most_sources_per_deep_row(int64_t size) { return size == 2 ? 1.1 : 1.19; }

}  // namespace pyops::cuda

#pragma once

// The constants of index_sample on CUDA. Shares are of a copy's speed, on an H100 80GB HBM3.

#include <cstdint>

#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

// For a block that has most of a multiprocessor's shared memory to itself.
constexpr int kMostBlockThreads = 1024;

// index_sample stages rows of at least this size, in tiles that leave room for 8 blocks per
// multiprocessor, if there are enough to occupy the device. Shorter rows are read nearly in order.
constexpr int64_t kMinStagedRowBytes = 512;
constexpr int64_t kSampledTileBytes = 16 << 10;
constexpr int64_t kMinStagedBlocks = 128;

// Its gradient gives a thread a group whose sums take at most this much, if there are many.
constexpr int64_t kThreadGroupBytes = 256;
constexpr int64_t kManyGroups = 16 << 10;

// A team of threads shares such a group if it has this many picks times the team's size squared.
// Larger teams idle at the row's end, and smaller ones read memory in pieces: float32 rows of 74
// picks reach 91% with 4 threads, 75% with 16, and 61% with one.
constexpr int64_t kPicksPerSquaredTeam = 3;

// Otherwise a warp has a group, or a slice of one until there are this many warps.
constexpr int64_t kWarpsToFillDevice = 4096;

// Picks that a thread loads at once, while as many more are prefetched. On rows of 4096 floats this
// reaches 97%; 16 reach 90% with the prefetch, and 83% without.
constexpr int kPicksPerThread = 8;
static_assert(kPicksPerThread / (4 * kPicksPerSquaredTeam) <= 1,
              "a team takes one group, not a run");

// With this many lanes sharing slots, the next picks are assumed to share too.
constexpr int kCrowdedLanes = 4;

// A warp takes several short groups as one, up to these sizes. Sparse float16 rows reach 95% with
// 8 KiB of sums, and 67% with 4.
constexpr int64_t kWarpTileBytes = 8 << 10;
constexpr int64_t kWarpTilePicks = 1024;

// Longer groups leave a multiprocessor too few warps, and get a block: float64 rows of 4502 then
// reach 87%, not 61%.
constexpr int64_t kMostWarpGroupBytes = 32 << 10;

// A long row is cut into smaller parts while each has this many bytes of dx for every pick that it
// reads again. 12 lost up to 24 points.
constexpr int64_t kRescanCostBytes = 24;
constexpr int64_t kLeastScatterTileBytes = 16 << 10;

// A part has more threads if it has many picks. Half of either loses 7 to 14 points.
constexpr int64_t kMostTileBytesPerThread = 256;
constexpr int64_t kLeastTileBytesPerThread = 192;

// Up to three quarters of the tags are given up if a multiprocessor then holds more blocks, and has
// fewer than this. That gains 8 to 13 points on float16.
constexpr int64_t kEnoughScatterBlocks = 4;

// Tags are sure of this fraction of shared memory. A sixth lost up to 6 points, by more parts.
constexpr int64_t kTagsGetOneIn = 14;

// Fewer tags mean more attempts. A round that needs more than this many has crowded slots.
constexpr int64_t kTagsPerBidder = 4;
constexpr int kAttemptsBeforeMerging = 6;

// Parts of this size are assumed when a plan weighs reading the picks again against the sort, which
// reaches 10%, and against atomics, which reach 33%. Many picks also need many blocks.
constexpr int64_t kNominalTileBytes = 188 << 10;
constexpr int64_t kRescansToBeatSort = 12;
constexpr int64_t kRescansToBeatAtomics = 2;
constexpr int64_t kPicksForOneBlock = 32 << 10;
constexpr int64_t kLeastScatterBlocks = 32;

// Sorted rows are first summed in blocks of 64 picks, and those in blocks of 64 again, at each
// level of which a group has this many. That bounds the work of the thread with the most
// duplicates.
constexpr int kRowBlockBits = 6;
constexpr int kMostRowLevels = 3;
constexpr int64_t kLeastRowBlocks = 16;

}  // namespace pyops::cuda

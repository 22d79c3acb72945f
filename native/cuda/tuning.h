#pragma once

// The CUDA back end's tuning constants. Shares are of a copy's speed, on an H100 80GB HBM3.

#include <cstdint>

#include "core/portable.h"

namespace pyops::cuda {

// 128 was within 2 points of this on every remap.
constexpr int kBlockThreads = 256;

// For a block that has most of a multiprocessor's shared memory to itself.
constexpr int kMostBlockThreads = 1024;

// Vectors per thread in the rows kernel. 4 lost 4 points on float32 rows of 58, whose edges a warp
// then moves in twice as many rounds.
constexpr int kVectorsPerThread = 2;

// Units per thread where they move one at a time: 32 KiB of words in flight per multiprocessor.
constexpr int kUnitsPerThread = 4;

// From this size a plain innermost axis is a row of its own, not a cell of the next axis.
constexpr int64_t kLongCellBytes = 512;

// Edge units per vector up to which the rows kernel is at the floor. float32 rows of 226 have 0.1
// and reach 98%; rows of 58 have 0.4 and reach 94%, against 97% staged.
constexpr double kFewEdgeUnits = 0.25;

// Beyond these the gather is faster: it reaches about 90% with words, 50% with halves and 25% with
// bytes.
constexpr double kManyEdgeWords = 0.75;
constexpr double kManyEdgeBytes = 8;

// A staged tile's input and output together, of which a multiprocessor holds five. Tiles of 28 KiB
// lost 19 points on uint8 planes of 64 x 64.
constexpr int64_t kStagedTileBytes = 44 << 10;

// Rough counts of instructions, by which its cell is chosen: to move a unit, and to map a position
// along one axis.
constexpr double kStagedMoveCost = 5;
constexpr double kAxisCost = 12;

// An edge pad of this many cells is staged through the L1 cache. That takes float32 pixels of 17
// channels from 79% to 94% with pads of 16, and from 20% to 78% with pads of 159.
constexpr int64_t kLeastCachedRepeats = 16;

// Rows that are not whole packs go in packs from this many on; one pack of each is then an edge.
constexpr int kPacksPerRow = 8;

// A shorter operand has too many packs near its ends to be shifted into place: float64 with a mask
// of 19 bytes reaches 97% a cell at a time, and 61% in packs.
constexpr int64_t kLeastShiftedBytes = 96;

// Cells of a word or more are near the floor one at a time; narrower ones are gathered into packs.
constexpr int kLeastGatheredCells = 8;

// Sums are cut into slices until there are about this many blocks: two waves on an H100. It is not
// read from the device, so that a sum has the same bits on all.
constexpr int64_t kBlocksToFillDevice = 2048;
constexpr int64_t kFoldTermsPerThread = 16;  // of pad's statistics
constexpr int64_t kMaxPartialSums = (1 << 20) / sizeof(double);

// A thread's cells of a fold's tile, and the tiles over which it spreads the cost of finding them.
// 128 tiles gained nothing.
constexpr int kFoldCellsPerThread = 8;
constexpr int64_t kFoldStepsPerBlock = 32;

// A tile's runs in memory are this long, if they can be, before it prefers the summed axes. 1024
// leaves too few blocks where 1 MiB holds few slices, and loses up to 17 points; 256 loses up
// to 30.
constexpr int64_t kFoldRunCells = 512;

// The slices of a sum that a lane loads before it adds them. One at a time, 1,980 took 26 us.
constexpr int kSlicesPerLane = 16;

// A mask that is broadcast more often than this stays in the L2 cache, and is not asked for ahead.
// Asking for one of a few bytes loses up to 53 points.
constexpr int64_t kMostFetchedMaskRepeats = 64;

// The fold's blocks that an H100 holds. A few slices make whole waves of these.
constexpr int64_t kResidentFoldBlocks = 3 * 132;

// The rows kernel of pad's gradient reaches 98% on float32 planes of 64 x 64 with this many vectors
// a thread, and 91% with two. Shorter rows than this are staged in shared memory.
constexpr int kUnpadVectorsPerThread = 4;
constexpr int64_t kMostStagedRowBytes = 4 << 10;

// Tiles of 14 KiB lost up to 30 points. Longer cells, such as channels, are rows of their own.
constexpr int64_t kUnpadTileBytes = 28 << 10;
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
PYOPS_INLINE constexpr int unpad_items_per_thread(int size) { return size == 8 ? 8 : 16; }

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

constexpr int64_t kSectorBytes = 32;
constexpr int64_t kSharedBytes = 48 << 10;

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

// lrn's strips. Windows that reach this far have kernels of their own, with fewer registers.
constexpr int kShortReach = 2;

struct StripShape {
  int channels;
  int threads;
};

// Forwards, rows that are not aligned lose at each block's ends: float32 planes of 55 x 55 reach
// 78% with 128 threads and 91% with 512. Backwards, registers run out: with 512 it is 78%, and with
// 128, 101%. Longer strips repeat less of their halos.
PYOPS_INLINE constexpr StripShape strip_shape(int element_size, int reach, bool backward) {
  if (backward) return {reach <= kShortReach || element_size == 8 ? 8 : 16, 128};
  return element_size == 2 ? StripShape{16, 256} : StripShape{8, 512};
}

// The half types are bound by their arithmetic backwards, so wide windows walk longer strips, cut
// until there are this many. That gains 20 points; float32 loses 10 by it.
constexpr int64_t kWalksToFillDevice = 512 << 10;
constexpr int kWalkThreads = 128;
constexpr int kWalkChannels = 8;

// Packs that a lane loads before it computes, in lrn with channels last. Doubles run out of
// registers, and lose 15 points backwards with two.
template <class T>
constexpr int kWindowRounds = sizeof(T) == 8 ? 1 : 2;

// The pool keeps up to this fraction of the device's memory between synchronisations, and leaves
// the rest to other libraries.
constexpr int kPoolKeepsOneIn = 8;

// Retired buffers cost a wait for the whole device, so they are freed in batches of this size.
constexpr int64_t kMaxRetiredBytes = 256 << 20;
constexpr int64_t kRetiredBufferOverhead = 4 << 10;

}  // namespace pyops::cuda

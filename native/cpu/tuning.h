#pragma once

// The CPU back end's tuning constants.

#include <chrono>
#include <cstdint>

namespace pyops::cpu {

// A thread is worth handing work from about 10 us of copying.
constexpr int64_t kBytesPerThread = 128 << 10;

// A thread's share is cut into tasks that idle threads may take over. Tasks are at least a huge
// page, so that two threads seldom wait for the same page fault. A smaller share is still cut into
// a few, so that a thread that wakes late holds nobody up.
constexpr int64_t kBytesPerTask = 4 << 20;
constexpr int64_t kFewTasks = 8;

// How long an idle worker polls before it sleeps. Waking one costs about this much, and calls
// made back to back come sooner.
constexpr std::chrono::microseconds kSpinTime{100};

// Rows from this size on are copied run by run; shorter ones are shuffled.
constexpr int64_t kLongRowBytes = 512;

// Longer runs go to memcpy. It may copy a shorter one backwards, against the prefetcher.
constexpr int64_t kMemcpyBytes = 64 << 10;

// How far ahead to ask for memory whose order the processor does not foresee, or that it would
// leave alone while a kernel computes.
constexpr int64_t kPrefetchBytes = 2 << 10;

// A longer run is asked for from within itself, a shorter one from an earlier run. That saves 10
// to 25% on reversed rows of pixels, and up to a third on where's gradient of a slice.
constexpr int64_t kLongRunBytes = 8 << 10;

// Results of this size are streamed whatever the caches claim to hold, since other cores and other
// guests share them. Kernels make such results in pieces: larger ones overlap less with the stores.
constexpr int64_t kAlwaysStreamedBytes = 16 << 20;
constexpr int64_t kStreamPieceBytes = 2 << 10;
constexpr int64_t kStreamPrefetchBytes = 4 << 10;
constexpr int64_t kBypassingPrefetchBytes = 512;

// Lines share the cost of finding their segments in batches of this size, well inside the L1 cache.
constexpr int64_t kLineBatchBytes = 8 << 10;

// The largest cell that is compiled to shuffles: it bounds the time to plan, and the table.
constexpr int64_t kMaxShuffledCellBytes = 1024;

// Small cells are compiled in groups of about this size, so that most steps fill a vector.
constexpr int64_t kShuffleGroupBytes = 240;

// A repeating pattern is copied from a block of about this size, which stays in the L1 cache.
constexpr int64_t kRepeatBlockBytes = 8 << 10;

// Kernels take cells in chunks whose buffers all fit the L1 cache.
// The elementwise ones take more of narrow cells, or finding a chunk costs more than moving it.
constexpr int64_t kChunkCells = 256;
constexpr int64_t kLeastChunkBytes = 1 << 10;

// A repeating pattern is gathered once, as two chunks, if it lasts for this many.
constexpr int64_t kLeastRepeatedChunks = 4;

// Planes of up to this many short runs are gathered many at a time. That is 2 to 7 times as fast
// with 2 or 3 runs and up to 1.6 times with 14; with 28 it can lose a fifth.
constexpr int64_t kMostBlockRuns = 16;

// where's gradient takes chunks of this size. Their rows are added one by one from this width on;
// the sums of narrower ones stay in registers.
constexpr int64_t kFoldChunkCells = 512;
constexpr int64_t kLeastFoldedRowCells = 64;

// Runs of up to this many terms are summed last, so that memory is read in its own order. That
// is 5 to 8 times as fast with runs of 3 to 6, 1.4 times with 49, and no faster from 169.
constexpr int64_t kMostFoldBlockCells = 128;
static_assert(kMostFoldBlockCells <= kFoldChunkCells);

// A task takes this many columns, unless threads would then lack work. On rows of 600 to 17,000
// that is 1.3 to 2 times as fast as a chunk's width, since memory is read in longer runs.
constexpr int64_t kFoldTileCells = 4 << 10;
static_assert(kFoldChunkCells <= kFoldTileCells);

// A few long sums are cut into slices of at least kSliceCells terms, up to kSlicedTasks in all.
// Their partial sums take at most 1 MiB.
constexpr int64_t kSliceCells = 32 << 10;
constexpr int64_t kSlicedTasks = 256;
constexpr int64_t kMostPartialSums = (1 << 20) / sizeof(double);

// pad's computed modes take this many lines side by side, whose states fit the L1 cache, and cut
// a statistic of few lines into up to this many tasks.
constexpr int64_t kLinesPerTile = 1024;
constexpr int64_t kStatisticTasks = 64;

// A median copies lines in tiles of this size, or of one line in this many if that is more. Narrow
// tiles read each cache line several times.
constexpr int64_t kMedianTileBytes = 384 << 10;
constexpr int64_t kLinesPerMedianCopy = 64;

// The ends of long lines miss the caches, and so does a tile's part of each, so those of a later
// line are asked for.
constexpr int64_t kLinesAhead = 6;

// A sweep works in bands that fit the L2 cache beside the states of a row's lines, and keeps this
// much memory for the states of its slices.
constexpr int64_t kSweepBandBytes = 128 << 10;
constexpr int64_t kMaxSweptRowCells = 32 << 10;
constexpr int64_t kSweepStateBytes = 512 << 10;

// pad's gradient folds whole blocks if no more than this share of its cells has one source, if the
// pads make the array this many times as large, or if its rows are shorter than this. That is 3 to
// 5 times as fast on small volumes, and half as fast on long rows with narrow pads. A block fits
// the L2 cache.
constexpr double kMostPlainShare = 0.92;
constexpr double kLeastFoldedGrowth = 1.5;
constexpr int64_t kLeastUnpadRowCells = 32;
constexpr int64_t kUnpadBlockBytes = 128 << 10;

// index_sample asks for single picks from rows this far apart. That saves half at 272 bytes, and
// costs 60% at 121. Closer rows are asked for whole, which saves 15 to 45% unless they are tiny.
constexpr int64_t kUnforeseenStepBytes = 256;
constexpr int64_t kLeastFetchedRowBytes = 48;

// index_sample's gradient sums short groups in batches that fit the L1 cache.
constexpr int64_t kSlotsPerBatch = 4 << 10;

// A longer row outgrows the L2 cache. Threads may then share it, and each slot is asked for some
// picks ahead, which halves the time on rows of a million.
constexpr int64_t kNearSlots = 256 << 10;
constexpr int kSlotsAhead = 32;

// lrn cuts planes so that a window's rows fit the L1 cache, and computes in pieces short enough
// for the memory that one asks for to arrive during it. Halving or doubling any of these changes
// the time by less than 10%.
constexpr int64_t kWindowHaloCells = 4 << 10;
constexpr int64_t kWindowPieceCells = 768;
constexpr int64_t kHalosPerBatch = 4;

}  // namespace pyops::cpu

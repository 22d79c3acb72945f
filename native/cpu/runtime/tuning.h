#pragma once

// The constants that CPU kernels share.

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

// A few long sums are cut into slices of at least kSliceCells terms, up to kSlicedTasks in all.
// Their partial sums take at most 1 MiB.
constexpr int64_t kSliceCells = 32 << 10;
constexpr int64_t kSlicedTasks = 256;
constexpr int64_t kMostPartialSums = (1 << 20) / sizeof(double);

// The ends of long lines miss the caches, and so does a tile's part of each, so those of a later
// line are asked for.
constexpr int64_t kLinesAhead = 6;

}  // namespace pyops::cpu

#pragma once

// The constants of index_sample on the CPU.

#include <cstdint>

#include "cpu/runtime/tuning.h"

namespace pyops::cpu {

// index_sample asks for single picks from rows this far apart. That saves half at 272 bytes, and
// costs 60% at 121. Closer rows are asked for whole, which saves 15 to 45% unless they are tiny.
constexpr int64_t kUnforeseenStepBytes = 256;
constexpr int64_t kLeastFetchedRowBytes = 48;

// index_sample's gradient sums short groups in batches that fit the L1 cache.
constexpr int64_t kSlotsPerBatch = 4 << 10;

// Groups that lie together in dx are cleared and summed there, from and up to this many at a time.
constexpr int64_t kLeastGroupsAcross = 16;
constexpr int64_t kGroupsAcross = 2 << 10;

// A longer row outgrows the L2 cache. Threads may then share it, and each slot is asked for some
// picks ahead, which halves the time on rows of a million.
constexpr int64_t kNearSlots = 256 << 10;
constexpr int kSlotsAhead = 32;

// Whole rows are copied, and summed, in pieces of these sizes.
constexpr int64_t kCopiedRowCells = 16 << 10;
constexpr int64_t kSummedRowCells = 1 << 10;

// A shorter row has too few whole cache lines to stream.
constexpr int64_t kLeastStreamedRowBytes = 1 << 10;

// Picks into an array that keeps its values are sorted, and not counted, if each has so many slots.
constexpr int64_t kSlotsPerSortedPick = 16;

}  // namespace pyops::cpu

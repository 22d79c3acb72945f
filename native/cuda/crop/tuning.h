#pragma once

// The constants of crop's CUDA kernels. Points are of a copy's speed.

#include <cstdint>

namespace pyops::cuda {

constexpr int kStripThreads = 128;
// On a multiprocessor. A thread that holds a mean and a std for each cell needs more registers.
constexpr int kStripBlocks = 5;
constexpr int kStripBlocksWithValues = 4;

// A thread loads this many vectors of its strip before it uses the first.
constexpr int kStripBatch = 4;

// A batch of such narrow cells keeps too few bytes in flight, so the next is prefetched. On an H100
// that saves up to 10% of the time; with cells of 4 bytes it cost an H200 6%.
constexpr int kPrefetchedCellBytes = 2;

// The longest strip. On an H100, 16 is about level with this, and 8 is slower on most layouts.
constexpr int64_t kStripSteps = 32;

// Strips are shortened until there are this many threads.
constexpr int64_t kStripsToFillDevice = 128 << 10;

// Threads that take one step together write at least this many vectors of neighbouring rows.
constexpr int64_t kVectorsPerStep = 256;

// Where the source and the result disagree in order, this many neighbouring threads follow the
// result, and the next ones the source.
constexpr int64_t kNearVectors = 4;

constexpr int kSumThreads = 128;
constexpr int kSumBlocks = 4;  // on a multiprocessor; one fewer for sums in double precision

// The cells whose sums a thread of the gradient holds. 24 took a tenth longer on an H100.
constexpr int kSumRows = 32;

// At least this many neighbouring threads of the gradient take neighbouring cells.
constexpr int64_t kSumNeighbours = 24;

// Up to this many windows, a thread of the gradient looks at each, which spares three launches.
constexpr int64_t kMostUngroupedWindows = 8;

}  // namespace pyops::cuda

#pragma once

// Finds where samples start among the packed cells.

#include "common/sequences/map.h"
#include "core/context.h"
#include "cuda/runtime/units.cuh"
#include "cuda/sequences/tuning.h"

namespace pyops::cuda {

// The scratch memory of table_of_starts.
int64_t bytes_for_starts(int64_t samples, int index_size, bool is_shared = false);

// Queues the work that puts the starts in the context's scratch memory, and returns their address.
// Returns null for a small batch, unless very many blocks would share the table.
template <class Index>
const Index* table_of_starts(const Lengths& lengths, const Context& context,
                             bool is_shared = false);

// The last of so many rising starts that is not past `cell`, or 0.
template <class Index>
__device__ __forceinline__ Index sample_of(const Index* starts, Index samples, Index cell) {
  Index low = 0;
  for (Index high = samples; high - low > 1;) {
    const Index middle = low + (high - low) / 2;
    starts[middle] <= cell ? low = middle : high = middle;
  }
  return low;
}

// Gives each thread the combination of `before` and the values of the threads below it. `before`
// then takes in the whole block's. The whole block calls this together.
template <class Index>
__device__ __forceinline__ Index scan_threads(const Lengths& lengths, Index value, Index& before) {
  constexpr int kWarps = kBlockThreads / kWarpThreads;
  __shared__ Index of_warps[kWarps];
  const int lane = threadIdx.x % kWarpThreads, warp = threadIdx.x / kWarpThreads;
#pragma unroll
  for (int distance = 1; distance < kWarpThreads; distance *= 2) {
    const Index lower = __shfl_up_sync(kWholeWarp, value, distance);
    if (lane >= distance) value = lengths.combine(lower, value);
  }
  if (lane == kWarpThreads - 1) of_warps[warp] = value;
  const Index lower = __shfl_up_sync(kWholeWarp, value, 1);
  __syncthreads();
  Index own = lane == 0 ? 0 : lower;
#pragma unroll
  for (int k = 0; k < kWarps; ++k) {
    if (k == warp) own = lengths.combine(before, own);
    before = lengths.combine(before, of_warps[k]);
  }
  return own;
}

// Stores the ends of kScannedSamples samples from `first` on, counted from `before`, which then
// becomes the last of them. Each is stored less `origin`. A barrier has to follow.
template <class Index>
__device__ __forceinline__ void scan_samples(const Lengths& lengths, Index first, Index& before,
                                             Index* ends, Index origin = 0) {
  first += threadIdx.x * kScannedPerThread;
  const Index samples = lengths.samples;
  Index sums[kScannedPerThread];
#pragma unroll
  for (int j = 0; j < kScannedPerThread; ++j) {
    sums[j] = first + j < samples ? lengths.term<Index>(first + j) : 0;
  }
#pragma unroll
  for (int j = 1; j < kScannedPerThread; ++j) sums[j] = lengths.combine(sums[j - 1], sums[j]);
  const Index start = scan_threads(lengths, sums[kScannedPerThread - 1], before);
#pragma unroll
  for (int j = 0; j < kScannedPerThread; ++j) {
    if (first + j < samples) ends[first + j] = lengths.combine(start, sums[j]) - origin;
  }
}

// The last of samples 0 to `last` that starts at or before a cell, or 0. Each step has a whole warp
// look at 32 of them.
template <class Index>
__device__ __forceinline__ Index warp_search(const Index* starts, Index last, Index cell) {
  Index low = 0;
  while (low < last) {
    const Index step = (last - low + kWarpThreads - 1) / kWarpThreads;
    const Index probe = low + (threadIdx.x % kWarpThreads + 1) * step;
    low += step * __popc(__ballot_sync(kWholeWarp, probe <= last && starts[probe] <= cell));
    last = lesser(last, low + step - 1);
  }
  return low;
}

// `table` is what table_of_starts gave. If that is null, the whole block makes its own.
template <class Index>
__device__ __forceinline__ const Index* whole_table(const Lengths& lengths, const Index* table) {
  if (table != nullptr) return table;
  __shared__ Index own[kScannedSamples + 1];
  Index start = lengths.first_start<Index>();
  if (threadIdx.x == 0) own[0] = start;
  scan_samples<Index>(lengths, 0, start, own + 1);
  __syncthreads();
  return own;
}

// The starts for a block that writes the items from `first` to `last`. `table` is what
// table_of_starts gave. The whole block calls this together.
template <SequenceRule kRule, class Index, class Map>
__device__ __forceinline__ SampleStarts<Index> block_starts(const Map& map, const Index* table,
                                                            Index first, Index last) {
  if constexpr (has_starts(kRule)) {
    const Lengths& lengths = map.options.lengths;
    table = whole_table(lengths, table);
    if constexpr (kRule == SequenceRule::pack) {
      __shared__ Index ends[2];
      if (const int warp = threadIdx.x / kWarpThreads; warp < 2) {
        const Index cell = map.cell_items.quotient(warp == 0 ? first : last);
        const Index sample = warp_search<Index>(table, lengths.samples, cell);
        if (threadIdx.x % kWarpThreads == 0) ends[warp] = sample;
      }
      __syncthreads();
      return {table, 0, ends[0], ends[1]};
    }
  }
  return {table, 0, 0, 0};
}

}  // namespace pyops::cuda

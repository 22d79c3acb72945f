#pragma once

// What the kernels of sequences have in common.

#include "cuda/sequences/starts.cuh"

namespace pyops::cuda {

// With 32-bit positions a kernel takes few axes, so that its argument is quick to launch. Every
// axis has extent 2 or more, so the other serves any result of fewer than 2^41 cells.
constexpr int kFewSequenceAxes = 6;
constexpr int kMostSequenceAxes = 40;

template <class Index>
using DeviceSequenceMap =
    SequenceMap<Index, sizeof(Index) == 4 ? kFewSequenceAxes : kMostSequenceAxes>;

// A unit is the bytes in which a kernel counts the result.
template <class Index>
struct SequenceArgs {
  uint4 fill;  // repeated, unless it is an array
  SequenceArrays arrays;
  const Index* starts;
  Span source;
  Index units;
  Divider<Index> item_units;
  int unit;
  int element;
  int out_dense;
  int fill_is_array;
  DeviceSequenceMap<Index> map;

  // The starts for a block that writes `count` units from `first` on.
  template <SequenceRule kRule>
  __device__ __forceinline__ SampleStarts<Index> starts_from(Index first, Index count) const {
    return block_starts<kRule>(map, starts, item_units.quotient(first),
                               item_units.quotient(lesser(first + count, units) - 1));
  }

  template <SequenceRule kRule>
  __device__ __forceinline__ SequencePiece<Index> piece_at(Index item,
                                                           SampleStarts<Index>& found) const {
    return map.template piece_at<kRule>(item, map.options.lengths.values, found);
  }
};

// Does any layout. Its unit divides every pointer and stride.
template <class Index>
void launch_sequence_units(SequenceRule rule, const SequenceArgs<Index>& args, void* stream);

// Needs a dense result that is aligned to 16 bytes, and a fill value that is no array. Its unit is
// the byte.
template <class Index>
void launch_sequence_vectors(SequenceRule rule, const SequenceArgs<Index>& args, void* stream);

// Needs dense rows of at most kTiledRowBytes, and a fill value that is no array; it makes no mask.
// A packed array has the scratch memory of bytes_for_tiles.
void launch_sequence_tiles(SequenceRule rule, const SequenceArgs<uint32_t>& args, int64_t rows,
                           int64_t row_bytes, const Context& context);
int64_t bytes_for_tiles(int64_t rows, int64_t row_bytes);

// Its unit is one number of the dtype, or 16 bytes.
void launch_unpack_sums(DType dtype, const SequenceArgs<uint64_t>& args, void* stream);

}  // namespace pyops::cuda

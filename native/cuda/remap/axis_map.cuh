#pragma once

// From a position in a remap's result to its source, with no division instruction.
//
// Index is uint32_t or uint64_t. Offsets count units from the input's lowest address. Negative
// strides wrap around, which leaves every final offset right.

#include <algorithm>
#include <cstdint>

#include "core/divider.h"
#include "core/remap_layout.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {

// Kernels other than the general gather unroll their loop over this many axes at most.
constexpr int kFewAxes = 6;

// The offset of a cell that takes the fill value.
template <class Index>
constexpr Index kNoSource = ~Index{0};

template <class Index>
struct AxisMap {
  Divider<Index> length;
  Index extent = 1;
  Index before = 0;
  Index stride = 0;
  // As IndexMap::Beyond has them.
  Index low = 0;
  Index high = 0;
  Index slope = 0;
  // Pads that reach past one period are first brought into it: (position + phase) % period.
  Divider<Index> period;
  Index phase = 0;
  Index fill_mask = 0;  // kNoSource if the pads take the fill value
  int padded = false;
  int periodic = false;

  AxisMap() = default;

  AxisMap(const Axis& axis, int64_t unit)
      : length(axis.length()),
        extent(axis.extent),
        before(axis.before),
        stride(axis.in_stride / unit),
        fill_mask(axis.fills() ? kNoSource<Index> : 0),
        padded(axis.padded()) {
    const auto beyond = axis.map().beyond();
    low = beyond.low, high = beyond.high, slope = beyond.slope;
    periodic = axis.period() > 0 && std::max(axis.before, axis.after) >= axis.extent;
    if (periodic) {
      period = Divider<Index>(axis.period());
      phase = axis.period() - axis.before % axis.period();
      low = high;
    }
  }

  // Turns positions into input indices, and ORs kNoSource into `fill` where they have none. It is
  // written with selections, because lanes seldom agree and a branch would cost more.
  template <int N>
  __device__ __forceinline__ void to_sources(Index (&index)[N], Index (&fill)[N]) const {
    const Index below = low;
    const Index above = high;
    Index shifted[N];
#pragma unroll
    for (int j = 0; j < N; ++j) shifted[j] = index[j] - before;
    if (periodic) {
#pragma unroll
      for (int j = 0; j < N; ++j) shifted[j] = period.remainder(index[j] + phase);
    }
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const Index outside = (index[j] < before ? below : above) + slope * shifted[j];
      const bool inside = shifted[j] < extent;
      index[j] = inside ? shifted[j] : outside;
      fill[j] |= inside ? 0 : fill_mask;
    }
  }
};

template <class Index, int kCapacity>
struct AxisMaps {
  AxisMap<Index> axes[kCapacity];  // innermost first
  int rank = 0;
  Index origin = 0;  // the offset of the cell with all indices 0

  AxisMaps() = default;

  // Maps the block that the layout's axes from `first` on make up.
  explicit AxisMaps(const RemapLayout& layout, int first = 0)
      : rank(layout.rank() - first), origin(-layout.source_span(first).low / layout.item) {
    for (int k = 0; k < rank; ++k) axes[k] = {layout.axes[layout.rank() - 1 - k], layout.item};
  }

  // Finds N sources at once, so that they share each axis's constants and branches. `flat` counts
  // over the axes from kFirst outwards. A position past the end gives a meaningless offset.
  template <int kFirst = 0, int N>
  __device__ __forceinline__ void locate(const Index (&flat)[N], Index (&offset)[N]) const {
    Index rest[N];
    Index fill[N];
#pragma unroll
    for (int j = 0; j < N; ++j) rest[j] = flat[j], offset[j] = origin, fill[j] = 0;
    // Unrolled, an axis's constants are operands rather than loads. `break` would prevent that.
    constexpr bool kUnrolled = kCapacity <= kFewAxes;
#pragma unroll(kUnrolled ? kCapacity - kFirst : 1)
    for (int k = kFirst; k < (kUnrolled ? kCapacity : rank); ++k) {
      if (k >= rank) continue;
      const AxisMap<Index>& axis = axes[k];
      Index index[N];
#pragma unroll
      for (int j = 0; j < N; ++j) index[j] = axis.length.split(rest[j]);
      if (axis.padded) axis.to_sources(index, fill);
#pragma unroll
      for (int j = 0; j < N; ++j) offset[j] += index[j] * axis.stride;
    }
#pragma unroll
    for (int j = 0; j < N; ++j) offset[j] |= fill[j];
  }
};

// Whether 32 bits hold a layout's arithmetic, with room for a block to run past the end.
inline bool fits_32_bits(const RemapLayout& layout) {
  constexpr int64_t kLimit = INT32_MAX - (1 << 20);
  return layout.out_items() < kLimit && layout.source_span().size() / layout.item < kLimit &&
         std::all_of(
             layout.axes.begin(), layout.axes.end(),
             [](const Axis& axis) {
               return std::max(axis.before, axis.after) < axis.extent ||
                      axis.length() + axis.period() < kLimit;
             });
}

}  // namespace pyops::cuda

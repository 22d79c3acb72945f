#pragma once

#include <cstdint>
#include <vector>

#include "core/axis.h"
#include "core/span.h"

namespace pyops {

// A remap with a non-empty result, in the form that the kernels of both back ends start from.
struct RemapLayout {
  std::vector<Axis> axes;  // by falling output stride; every length is at least 2
  int64_t item = 1;        // bytes that move as one
  int64_t in_offset = 0;   // from the caller's pointers to the cells with all indices 0
  int64_t out_offset = 0;

  int rank() const { return static_cast<int>(axes.size()); }

  // These three speak of the block that the axes from `first` on make up.
  int64_t out_items(int first = 0) const;
  bool out_dense(int first = 0) const;
  Span source_span(int first = 0) const;

  bool fills() const;
};

// Takes axes in any order, with lengths of at least 1. Makes the output strides positive, sorts
// the axes by them, drops those of length 1 and merges neighbours that step through memory as one.
// Fails if the result's cells could overlap.
RemapLayout simplify(RemapLayout layout);

// The same remap in units: the widest power of two, up to `limit` bytes, that every stride, run
// and pad is a multiple of. A unit may be part of an item, or several items.
RemapLayout in_units(RemapLayout layout, int limit);

// Where one byte of a block's output comes from, counted from the block's first source cell.
struct ByteSource {
  int64_t offset;
  bool fill;
};

// The sources of the block that the axes from `first` on make up, in output order.
std::vector<ByteSource> byte_sources(const RemapLayout& layout, int first);

}  // namespace pyops

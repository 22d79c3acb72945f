#pragma once

// A copy between two strided arrays of one shape, and the tiles that both back ends cut it into.

#include <cstdint>
#include <vector>

#include "core/array_layout.h"

namespace pyops {

// Blocks of this size are moved as fast in any order.
constexpr int64_t kLongBlockBytes = 256;

struct CopyAxis {
  int64_t extent;
  int64_t in_stride;
  int64_t out_stride;
};

struct CopyLayout {
  DType from;
  DType to;
  std::vector<CopyAxis> axes;  // by rising output stride, which is positive; no extent is 1
  int64_t in_offset = 0;       // from the caller's pointers to the cells with all indices 0
  int64_t out_offset = 0;

  // Takes axes in any order, with extents of at least 1, whose output cells are separate. Without a
  // cast the cells are units: the widest power of two, up to `unit_limit` bytes, that fits every
  // stride. A unit may be part of an element, or several. Complex numbers are cast as their parts.
  CopyLayout(DType from, DType to, std::vector<CopyAxis> axes, int unit_limit = 16);

  // `from` has the shape of `to`, which is not empty.
  CopyLayout(const ArrayLayout& to, const ArrayLayout& from);

  int rank() const { return static_cast<int>(axes.size()); }
  int64_t count() const;
  Span in_span() const;

  // The axes by the rising size of their input strides.
  AxisList in_order() const;

  // Whether the first axis is dense in both arrays, and how many bytes of input then move as one.
  bool starts_dense() const;
  int64_t block_bytes() const { return from.size * (starts_dense() ? axes[0].extent : 1); }

  // Whether a walk in the output's order jumps about the input, so that the copy needs tiles.
  // Blocks of `long_block` bytes are efficient in any order.
  bool disagrees(int64_t long_block = kLongBlockBytes) const;

  // Whether that walk is so slow as to be worth a pass of its own to avoid: it uses a small part of
  // each cache line, and comes back for the rest only after many others.
  bool scatters() const;
};

// A box of cells whose runs are long in both arrays.
struct Tile {
  struct Goal {
    int64_t cells;     // about the most that it holds
    double out_share;  // the bytes of an output run, over those of an input run
    int most_axes;
  };

  Shape extents;  // for each axis of the layout. At most two axes are neither whole nor of 1 cell.

  // The axes of a run, from the innermost; only the last may be cut. An input run may hold small
  // gaps, and go backwards.
  AxisList in_run;
  AxisList out_run;
  Span in_run_span;
  int64_t out_run_cells = 1;

  Tile(const CopyLayout& layout, Goal goal);

  int64_t count() const;

 private:
  // Returns the axis that would make each run longer, or -1 if a gap or the array ends it.
  int find_in_run(const CopyLayout& layout, const AxisList& in_order);
  int find_out_run(const CopyLayout& layout);
};

}  // namespace pyops

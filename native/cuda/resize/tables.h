#pragma once

// The weights that the tiles read. A kernel of its own works them out in scratch memory: its code
// is long and runs once for a cell, and within the tiles it took ten times as long as a tile.

#include "common/resize/layout.h"
#include "core/context.h"

namespace pyops::cuda {

constexpr int kQuadRows = 4, kColumnGroup = 32;

// What the tiles need to know of one axis of one window.
struct alignas(16) AxisHead {
  int32_t taps;  // the most that a cell or a quad has; 0 if the table or a tile cannot hold them
  int32_t first_slot, end_slot;  // the cells that have weights
  int32_t read_cells;            // of the input
  int32_t most_cells;            // of a row: so many read no more than a tile holds
  int32_t has_outside;
};

// The four rows of a quad share their taps, so that a row of the input is read once for all. A row
// that does not use a tap has the weight 0. These are four such taps.
template <class Real>
struct alignas(16) RowTaps {
  static constexpr int kTaps = 4;
  static constexpr int kWeightBytes = sizeof(Real) + sizeof(int32_t) / kQuadRows;

  int32_t rows[kTaps];  // of the input
  struct alignas(16) {
    Real of_row[kQuadRows];
  } weights[kTaps];
};

// One axis of a window's table, as offsets in bytes. Each cell has its first tap, and a count of
// taps, which is -1 outside the source. The weights of a group of columns stand together, tap by
// tap. Those of the rows are RowTaps, and a row's count is that of its quad.
struct AxisTable {
  CropAxis axis;
  int32_t cells;  // a multiple of the group
  int32_t group;
  int32_t team;  // the threads that share a cell
  int32_t blocks;
  int64_t capacity;  // in weights
  int64_t firsts, counts, weights;
};

struct WeightTables {
  enum { kColumns, kRows, kDepths, kAxes };

  AxisTable axes[kAxes];
  int64_t count;      // of tables: one for each window, or one for all
  int64_t bytes;      // of one
  int32_t most_read;  // the columns of the input that a tile holds
  bool in_double;
  double scales[kAxes] = {1, 1, 1};
  char* data = nullptr;

  WeightTables() = default;
  WeightTables(const ResizeLayout& layout, int32_t most_read, bool in_double);

  void fill(const ResizeCall& call, const Context& context) const;

  // It begins with an AxisHead for each axis.
  PYOPS_INLINE char* of(int64_t window) const { return data + (count > 1 ? window * bytes : 0); }

  PYOPS_INLINE bool holds(int64_t window) const {
    const auto* const heads = reinterpret_cast<const AxisHead*>(of(window));
    return (heads[0].taps > 0) & (heads[1].taps > 0) & (heads[2].taps > 0);
  }
};

}  // namespace pyops::cuda

#pragma once

// The arguments of stitch's kernel, which boxes.cu describes.

#include "common/crop/grid.h"
#include "common/stitch/layout.h"
#include "core/divider.h"
#include "cuda/runtime/groups.h"

namespace pyops::cuda {

constexpr int kStitched = StitchLayout::kMostStitched;

// The planes of a thread, for cells of some size. A cell's sums in all of them take 16 bytes.
PYOPS_INLINE constexpr int planes_for(int size) { return 16 / (size < 4 ? 4 : size); }

// The cells of a thread in each of its planes.
PYOPS_INLINE constexpr int rows_for(int planes, int size) {
  return planes == 1 && size < 8 ? 16 : 8;
}

// How one axis is spread over the boxes, and over the lanes of a box.
struct Spread {
  CropAxis axis;
  int64_t cells;  // that are spread
  int32_t box_cells;
  Divider<uint64_t> boxes;
  Divider<uint32_t> inner_lanes, lanes;

  PYOPS_INLINE int32_t place_of(uint32_t lane) const {
    return lanes.remainder(inner_lanes.quotient(lane));
  }
};

// The bytes between two cells of a thread.
struct Step {
  int64_t result, tile, weight;

  Step() = default;
  Step(const CropAxis& axis, int64_t cells)
      : result(cells * axis.source_stride),
        tile(cells * axis.window_stride),
        weight(cells * axis.std_stride) {}
};

struct StitchArgs {
  CropCall call;
  WindowGrid grid;
  Groups groups;  // without lists, a warp looks at every tile
  Reduction reduction;
  bool has_weight, by_tile;

  // A box's number counts the stitched axes, the plain ones, and then the sources or the tiles. The
  // walk is the first of the stitched, and a thread's cells there are as far apart as it has lanes.
  uint64_t boxes;
  Spread stitched[kStitched], plain[StitchLayout::kMostAxes];
  int32_t stitched_count, plain_count, lanes, spacing_bits;
  int32_t cut_axes[WindowGrid::kMostCuts];  // among the stitched

  // A thread's planes are their axis's `cells` apart, and share their tiles and weights.
  int32_t plane_axis = -1;  // among the plain
  Step row_step, plane_step;
};

void launch_boxes(const StitchArgs& args, void* stream);

}  // namespace pyops::cuda

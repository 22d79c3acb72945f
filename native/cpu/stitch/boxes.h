#pragma once

// stitch in boxes of the result, whose sums stay in the cache while the tiles are added in order.

#include "common/stitch/layout.h"
#include "cpu/runtime/groups.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

struct StitchBoxes : StitchLayout {
  // The sums and the weights of a box of doubles fit the L2 cache.
  static constexpr int64_t kMostCells = 8 << 10;

  // Of each axis: a box's cells, and the count of boxes.
  Shape sizes, counts;
  int64_t stitched_boxes = 1;  // of one source, on the axes that are stitched
  int64_t other_boxes = 1;

  explicit StitchBoxes(const StitchLayout& layout);
};

// `tiles` has a group for each box on the stitched axes. A task is one with each box on the others.
PYOPS_DECLARE_KERNEL(void stitch_boxes(const StitchBoxes& boxes, const CropCall& call,
                                       const Groups& tiles, int64_t begin, int64_t end))

}  // namespace pyops::cpu

#pragma once

// crop_grad in tiles of dx, whose sums stay in the L1 cache while the windows are added in order.

#include "common/crop/grid.h"
#include "cpu/runtime/groups.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

// A tile has the whole of the axes before `cut`, a band of that one, and one cell of the others.
struct CropSumTiles {
  std::vector<CropAxis> axes;  // at least two
  WindowGrid grid;
  Shape sum_strides;  // in cells
  int cut = 0;
  int64_t band_cells, bands, source_tiles;
  bool dense;  // a tile is one run of dx

  explicit CropSumTiles(const CropLayout& layout);
};

// Writes tiles [begin, end). `groups` has the windows of each bucket, unless the call is one to
// one.
PYOPS_DECLARE_KERNEL(void sum_crop_tiles(const CropSumTiles& tiles, const CropCall& call,
                                         const Groups& groups, int64_t begin, int64_t end,
                                         bool streams))

}  // namespace pyops::cpu

#pragma once

// crop_grad in tiles of dx, whose sums stay in the L1 cache while the windows are added in order.

#include <utility>

#include "core/crop_layout.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

// A tile has the whole of the axes before `cut`, a band of that one, and one cell of the others.
struct CropSumTiles {
  std::vector<CropAxis> axes;  // at least two
  Shape sum_strides;           // in cells
  int cut = 0;
  int64_t band_cells, bands, source_tiles;
  bool dense;  // a tile is one run of dx

  explicit CropSumTiles(const CropLayout& layout);
};

// Each window's source and its number, sorted.
using SampleTable = std::vector<std::pair<int64_t, int64_t>>;

// Writes tiles [begin, end). The table is empty unless the call picks.
PYOPS_DECLARE_KERNEL(void sum_crop_tiles(const CropSumTiles& tiles, const CropCall& call,
                                         const SampleTable& table, int64_t begin, int64_t end,
                                         bool streams))

}  // namespace pyops::cpu

#pragma once

// How the fold kernel cuts its terms into tiles.

#include <vector>

#include "common/where_grad/layout.h"

namespace pyops::cuda {

// A tile is a box of terms that a block loads at once. It begins with the axes that are innermost
// in memory, so that loads coalesce, and then prefers summed axes, so that few tiles share a sum.
struct FoldTiles {
  struct Axis : ElementwiseLayout::SharedAxis {
    int64_t tile = 1;  // cells of this axis in a tile

    bool is_summed() const { return strides[WhereGradLayout::kSums] == 0; }
    int64_t tiles() const { return divide_up(extent, tile); }
  };

  // Innermost first. Of the summed axes, and of the others, the first that a tile does not span
  // is the only one that it may span in part.
  std::vector<Axis> axes;
  int64_t cells = 1;  // in a tile; offsets within it fit 32 bits

  FoldTiles(const WhereGradLayout& layout, int64_t most_cells, int64_t least_run);
};

}  // namespace pyops::cuda

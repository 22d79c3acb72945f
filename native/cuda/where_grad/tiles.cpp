#include "cuda/where_grad/tiles.h"

#include <algorithm>
#include <cstdlib>

namespace pyops::cuda {
namespace {

// At most 11 axes of a tile are longer than 1.
constexpr int64_t kMostAxisReach = 1 << 27;

// Widens the tile along an axis, up to `most_cells` in all. Returns whether it then spans the axis.
bool widen(FoldTiles::Axis& axis, int64_t& cells, int64_t most_cells) {
  const int64_t others = cells / axis.tile;
  int64_t most = most_cells / others;
  for (const int64_t stride : axis.strides) {
    if (stride != 0) most = std::min(most, kMostAxisReach / std::abs(stride) + 1);
  }
  if (axis.extent > 0 && most > axis.tile) {
    // Tiles are as even as may be, but for keeping long runs in whole warps.
    const int64_t even = divide_up(axis.extent, divide_up(axis.extent, most));
    const int64_t wide = others == 1 ? std::min({rounded_up(even, 32), most, axis.extent}) : even;
    axis.tile = std::max(axis.tile, wide);
  }
  cells = others * axis.tile;
  return axis.tile == axis.extent;
}

}  // namespace

FoldTiles::FoldTiles(const WhereGradLayout& layout, int64_t most_cells, int64_t least_run) {
  for (const ElementwiseLayout::SharedAxis& axis : layout.cells.axes) axes.push_back({axis});
  for (Axis& axis : axes) {
    if (!widen(axis, cells, least_run)) break;
  }
  for (const bool summed : {true, false}) {
    for (Axis& axis : axes) {
      if (axis.is_summed() == summed && !widen(axis, cells, most_cells)) break;
    }
  }
}

}  // namespace pyops::cuda

#pragma once

// resize in tiles. A tile is some rows, columns and channels of one plane of one result.

#include <vector>

#include "common/resize/layout.h"
#include "cpu/runtime/groups.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

struct ResizeTiles : ResizeLayout {
  // Of one axis: the cells of a tile, and the count of tiles.
  struct Cut {
    int64_t cells, size, count;

    Cut(int64_t all = 1, int64_t most = 1)
        : cells(all), size(divide_up(all, divide_up(all, most))), count(divide_up(all, size)) {}

    // Takes this axis's part out of a tile's number.
    Run split(int64_t& tile) const {
      const int64_t first = tile % count * size;
      tile /= count;
      return {first, lesser(first + size, cells)};
    }
  };

  // A tile's number counts, from the fastest: channels, depths, planes, columns, rows and results.
  Cut channel_cut, column_cut, row_cut;
  int64_t sheets = 1;   // the depths' and the planes' cells
  bool channels_first;  // in the result
  bool is_deep;         // whether vectors run along the channels
  bool in_double;
  bool has_even_values;

  explicit ResizeTiles(const ResizeLayout& layout);

  int64_t count() const {
    return channel_cut.count * sheets * column_cut.count * row_cut.count * call().result_count();
  }
};

struct ResizeTile {
  Run channels, columns, rows;
  int64_t sheet, result;

  PYOPS_INLINE ResizeTile(const ResizeTiles& tiles, int64_t number) {
    channels = tiles.channel_cut.split(number);
    sheet = number % tiles.sheets;
    number /= tiles.sheets;
    columns = tiles.column_cut.split(number);
    rows = tiles.row_cut.split(number);
    result = number;
  }

  // Calls visit(axis, cell) for the tile's place on each of the depths and the planes.
  template <class Visit>
  PYOPS_INLINE void for_outer_axes(const ResizeTiles& tiles, Visit visit) const {
    int64_t rest = sheet;
    for (const auto* axes : {&tiles.depths, &tiles.planes}) {
      for (const CropAxis& axis : *axes) {
        const int64_t count = tiles.rule.gradient ? axis.extent : axis.length;
        visit(axis, rest % count);
        rest /= count;
      }
    }
  }
};

// These write tiles [begin, end). Where sources are shared, `windows` has a group for each band of
// rows of each source.
void move_tiles(const ResizeTiles& tiles, const ResizeCall& call, int64_t begin, int64_t end);
PYOPS_DECLARE_KERNEL(void weigh_tiles(const ResizeTiles& tiles, const ResizeCall& call,
                                      const Groups& windows, int64_t begin, int64_t end))

}  // namespace pyops::cpu

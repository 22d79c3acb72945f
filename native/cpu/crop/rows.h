#pragma once

// crop in rows. A row is the result's innermost axis, the line, or that and a short one within it.
// A piece of a few rows is gathered in the source's dtype, and then converted as one dense run.

#include "common/crop/cast.h"
#include "common/crop/layout.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

struct CropRows {
  CropAxis inner, line;  // the first is never cropped
  CropAxis walk;         // from row to row
  std::vector<CropAxis> others;
  CropCast cast, constant_cast;

  // Cells are those of the line. A tile's number counts, from the fastest: chunks of the line, the
  // other axes, bands of the walk, and windows.
  int64_t piece_cells, piece_rows;
  int64_t tile_cells, tile_rows;
  int64_t chunks, bands, window_tiles;

  bool dense_pieces;  // in the result
  bool shuffles;

  explicit CropRows(const CropLayout& layout);
};

// Writes tiles [begin, end).
PYOPS_DECLARE_KERNEL(void crop_tiles(const CropRows& rows, const CropCall& call, int64_t begin,
                                     int64_t end, bool streams))

}  // namespace pyops::cpu

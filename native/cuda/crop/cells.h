#pragma once

// crop a cell at a time, for the layouts and dtypes that strips do not serve.

#include "common/crop/cast.h"
#include "common/crop/layout.h"
#include "core/divider.h"

namespace pyops::cuda {

struct CellArgs {
  CropCall call;
  CropCast cast, constant_cast;
  int64_t cells;
  int32_t rank;
  CropAxis axes[CropLayout::kMostAxes];
  Divider<uint64_t> lengths[CropLayout::kMostAxes];

  CellArgs(const CropLayout& layout, const CropCall& bound)
      : call(bound),
        cast(call.source_dtype, call.window_dtype, call.normalises),
        constant_cast(call.constant.dtype, call.window_dtype, call.normalises),
        cells(layout.result_cells() * call.window_count),
        rank(layout.rank()) {
    for (int k = 0; k < rank; ++k) {
      axes[k] = layout.axes[k];
      lengths[k] = Divider<uint64_t>(axes[k].length);
    }
  }
};

PYOPS_INLINE void crop_cell(const CellArgs& args, uint64_t cell) {
  const CropCall& call = args.call;
  uint64_t window = cell;
  for (int k = 0; k < args.rank; ++k) window = args.lengths[k].quotient(window);
  const int64_t index = call.source_of(window);
  const char* source = call.source_at(index);
  CropPlace place(call, window);
  bool outside = false;
  for (int k = 0; k < args.rank; ++k) {
    const int64_t position = args.lengths[k].split(cell);
    const AxisWindow own = call.along(args.axes[k], window, index).forwards();
    const Segment segment = own.segment_at(position);
    outside |= segment.fill;
    if (!outside) source += own.origin + segment.source * own.stride;
    place.move(args.axes[k], position);
  }
  const double mean = call.normalises ? call.mean.real<double>(place.mean) : 0;
  const double std = call.normalises ? call.std.real<double>(place.std) : 1;
  (outside ? args.constant_cast : args.cast)(place.out, outside ? place.constant : source, mean,
                                             std);
}

}  // namespace pyops::cuda

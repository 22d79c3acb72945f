#pragma once

// The three ways in which a GPU resizes. The first two serve the usual dtypes on up to three axes.

#include <functional>
#include <optional>

#include "common/resize/layout.h"
#include "core/context.h"
#include "cuda/resize/tuning.h"

namespace pyops::cuda {

// Queues the work of one run. The call's arrays are aligned, except for the cells' kernel.
struct ResizeWay {
  std::function<void(const ResizeCall&, const Context&)> run;
  int64_t scratch_bytes = 0;
};

// What a block of the tiles can hold. A window with longer runs is left to the cells' kernel.
struct TileRoom {
  int32_t quads, column_weights, row_weights;
  int32_t channels;
  int32_t slack;  // of a row: its ends are aligned, and rounding may add a tap
  CropAxis x, y, z;

  PYOPS_INLINE bool holds(int64_t x_taps, int64_t y_taps, int64_t z_taps) const {
    return x_taps <= column_weights && x_taps * channels + slack <= quads &&
           y_taps * z_taps <= row_weights;
  }

  PYOPS_INLINE bool holds(const ResizeCall& call, int64_t window) const {
    const auto taps = [&](const CropAxis& axis) { return call.stretch(axis, window).most_taps(); };
    return holds(taps(x), taps(y), taps(z));
  }
};

// For weights that no data sets, and short runs.
std::optional<ResizeWay> plan_walk(const ResizeLayout& layout);

// For any windows, as long as each has a result of its own.
std::optional<ResizeWay> plan_tiles(const ResizeLayout& layout);

// For everything. With `left_by`, it makes only the windows that do not fit there.
ResizeWay plan_cells(const ResizeLayout& layout, std::optional<TileRoom> left_by = {});

}  // namespace pyops::cuda

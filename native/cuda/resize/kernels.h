#pragma once

// The three ways in which a GPU resizes. The first two serve the usual dtypes on up to three axes.

#include <functional>
#include <optional>

#include "common/resize/layout.h"
#include "core/context.h"
#include "cuda/resize/tables.h"
#include "cuda/resize/tuning.h"

namespace pyops::cuda {

// Queues the work of one run. The call's arrays are aligned, except for the cells' kernel.
struct ResizeWay {
  std::function<void(const ResizeCall&, const Context&)> run;
  int64_t scratch_bytes = 0;  // aligned to 16
};

// For weights that no data sets, and short runs.
std::optional<ResizeWay> plan_walk(const ResizeLayout& layout);

// For any windows, as long as each has a result of its own.
std::optional<ResizeWay> plan_tiles(const ResizeLayout& layout);

// For everything. With `tables`, it makes only the windows that do not fit those.
ResizeWay plan_cells(const ResizeLayout& layout, std::optional<WeightTables> tables = {});

}  // namespace pyops::cuda

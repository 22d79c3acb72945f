#pragma once

// Groups windows by their buckets, for crop_grad, resize_grad and stitch.

#include "common/crop/grid.h"
#include "cuda/crop/tuning.h"
#include "cuda/runtime/groups.h"

namespace pyops::cuda {

// Otherwise a thread looks at every window of its source.
inline bool needs_groups(const CropCall& call) {
  return !call.one_to_one() && call.window_count > kMostUngroupedWindows &&
         call.window_count <= INT32_MAX;
}

// The lists are in the context's scratch memory.
Groups grouped_windows(const CropCall& call, const WindowGrid& grid, const Context& context);

}  // namespace pyops::cuda

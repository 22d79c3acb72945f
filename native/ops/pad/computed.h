#pragma once

#include <memory>
#include <vector>

#include "ops/pad/dims.h"
#include "ops/typed_plan.h"

namespace pyops {

// The computed modes' values for one axis and side.
struct SideOptions {
  double end[2] = {};  // the real and the imaginary part
  int64_t stat_length = INT64_MAX;
};

// Two for each axis.
std::vector<SideOptions> checked_side_options(const TypedDims& dims,
                                              const pyops_pad_options& options);

// Its operands are the result and the input.
KernelPointer computed_pad(const TypedDims& dims, const RemapLayout& padded,
                           const std::vector<SideOptions>& options);

}  // namespace pyops

#pragma once

// Checks the arguments of crop and crop_grad, and makes the layout that their kernels take.

#include "common/crop/layout.h"
#include "ops/typed_plan.h"

namespace pyops {

struct CropArguments {
  CropLayout layout;

  std::vector<Slot> slots;  // by CropLayout::Operand
  std::optional<ArrayLayout> checked_samples;

  // The source is x or dx, and the windows are out or grad.
  CropArguments(const pyops_layout* source, const pyops_layout* start, const pyops_layout* windows,
                const pyops_crop_options* options, bool gradient);

  const char* name(int operand) const;
};

}  // namespace pyops

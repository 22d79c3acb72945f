#pragma once

// Checks the arguments of crop and crop_grad, and makes the layout that their kernels take.

#include "core/crop_layout.h"
#include "pyops.h"

namespace pyops {

struct CropArguments {
  CropLayout layout;

  // Each operand's own, by CropLayout::Operand. That of a list is empty, as are those left out.
  ArrayLayout arrays[CropLayout::kOperands];
  std::vector<Span> list_spans;
  bool checks_samples;

  // The source is x or dx, and the windows are out or grad.
  CropArguments(const pyops_layout* source, const pyops_layout* start, const pyops_layout* windows,
                const pyops_crop_options* options, bool gradient);

  const char* name(int operand) const;
};

}  // namespace pyops

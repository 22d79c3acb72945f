#pragma once

#include "common/resize/layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

// For both directions. The operands are those of CropLayout. The result is not empty.
KernelPointer plan_resize(const ResizeLayout& layout);

}  // namespace pyops::cuda

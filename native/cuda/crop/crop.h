#pragma once

#include "common/crop/layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

// The operands are those of CropLayout. The result is not empty.
KernelPointer plan_crop(const CropLayout& layout);
KernelPointer plan_crop_grad(const CropLayout& layout);

}  // namespace pyops::cuda

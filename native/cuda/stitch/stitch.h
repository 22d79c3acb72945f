#pragma once

#include "common/stitch/layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

// The result is not empty.
KernelPointer plan_stitch(const StitchLayout& layout);

}  // namespace pyops::cuda

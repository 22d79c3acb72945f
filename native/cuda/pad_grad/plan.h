#pragma once

#include "common/pad_grad/layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

// The operands are dx and the incoming gradient.
KernelPointer plan_pad_grad(const PadGradLayout& layout);

}  // namespace pyops::cuda

#pragma once

#include "core/kernel.h"
#include "core/pad_grad_layout.h"

namespace pyops::cuda {

// The operands are dx and the incoming gradient.
KernelPointer plan_pad_grad(const PadGradLayout& layout);

}  // namespace pyops::cuda

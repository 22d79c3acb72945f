#pragma once

#include "core/elementwise_layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

// For functor number `instance` of kFunctors.
KernelPointer plan_elementwise(int instance, const ElementwiseLayout& layout);

// The operands are dx, the condition, the gradient and dy, all but the second of 2 to 16 bytes.
KernelPointer plan_split(const ElementwiseLayout& layout);

}  // namespace pyops::cuda

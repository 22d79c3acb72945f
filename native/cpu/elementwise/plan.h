#pragma once

#include "core/elementwise_layout.h"
#include "core/kernel.h"

namespace pyops::cpu {

// For functor number `instance` of kFunctors.
KernelPointer plan_elementwise(int instance, const ElementwiseLayout& layout);

}  // namespace pyops::cpu

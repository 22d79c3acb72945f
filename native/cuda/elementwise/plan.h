#pragma once

#include "core/convert.h"
#include "core/elementwise_layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

// For functor number `instance` of kFunctors.
KernelPointer plan_elementwise(int instance, const ElementwiseLayout& layout);

// The operands are dx, the condition, the gradient and dy, all but the second of 2 to 16 bytes.
KernelPointer plan_split(const ElementwiseLayout& layout);

void convert(const ElementwiseLayout& layout, Conversion conversion, char* to, const char* from,
             const Context& context);

}  // namespace pyops::cuda

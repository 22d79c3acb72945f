#pragma once

#include "common/where_grad/layout.h"
#include "core/kernel.h"

namespace pyops::cpu {

// The operands are those of WhereGradLayout::cells. Sums the terms whose mask is `wanted`.
KernelPointer plan_where_grad(const WhereGradLayout& layout, bool wanted);

// The operands are dx, the condition, the gradient and dy, all but the second of 2 to 8 bytes.
KernelPointer plan_split(const ElementwiseLayout& layout);

}  // namespace pyops::cpu

#pragma once

#include "core/kernel.h"
#include "core/where_grad_layout.h"

namespace pyops::cuda {

// The operands are those of WhereGradLayout::cells. Sums the terms whose mask is `wanted`.
KernelPointer plan_where_grad(const WhereGradLayout& layout, bool wanted);

}  // namespace pyops::cuda

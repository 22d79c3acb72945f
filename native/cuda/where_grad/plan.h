#pragma once

#include "common/where_grad/layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

// The operands are those of WhereGradLayout::cells. Sums the terms whose mask is `wanted`.
KernelPointer plan_where_grad(const WhereGradLayout& layout, bool wanted);

}  // namespace pyops::cuda

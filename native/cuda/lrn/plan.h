#pragma once

#include "core/kernel.h"
#include "core/lrn_layout.h"

namespace pyops::cuda {

// Its operands are those of the layout; an absent scale is null.
KernelPointer plan_lrn(const LrnLayout& layout);

}  // namespace pyops::cuda

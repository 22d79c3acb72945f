#pragma once

#include "common/lrn/layout.h"
#include "core/kernel.h"

namespace pyops::cpu {

// Its operands are those of the layout; an absent scale is null.
KernelPointer plan_lrn(const LrnLayout& layout);

}  // namespace pyops::cpu

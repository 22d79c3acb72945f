#pragma once

#include "core/kernel.h"
#include "core/remap_layout.h"

namespace pyops::cpu {

// The operands are the result, the input, and the fill value: one element in host memory, or null
// for zeros.
KernelPointer plan_remap(const RemapLayout& layout);

}  // namespace pyops::cpu

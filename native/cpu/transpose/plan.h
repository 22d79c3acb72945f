#pragma once

#include "core/copy_layout.h"
#include "core/kernel.h"

namespace pyops::cpu {

// The operands are the result and the input, of any alignment.
KernelPointer plan_copy(const CopyLayout& layout);

}  // namespace pyops::cpu

#pragma once

#include "common/pad_grad/layout.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

// Writes cells [begin, end) of dx.
PYOPS_DECLARE_KERNEL(void pad_grad_cells(const PadGradLayout& layout, char* dx, const char* grad,
                                         int64_t begin, int64_t end))

}  // namespace pyops::cpu

#pragma once

#include "core/elementwise_layout.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

// Runs functor number `instance` of kFunctors.
void elementwise(int instance, const ElementwiseLayout& layout, char* const* operands);

// Writes cells [begin, end) of the result.
PYOPS_DECLARE_KERNEL(void elementwise_cells(int instance, const ElementwiseLayout& layout,
                                            char* const* operands, int64_t begin, int64_t end,
                                            bool streams))

}  // namespace pyops::cpu

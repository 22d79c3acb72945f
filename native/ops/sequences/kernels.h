#pragma once

#include "common/sequences/layout.h"
#include "ops/typed_plan.h"

namespace pyops {

// SequenceArrays names its operands. With a dtype, a pack sums the terms of each cell.
KernelPointer sequence_kernel(SequenceLayout layout, DType summed = {});

// The operands `out` and `name`, whose cells are only moved from the second to the first.
std::vector<Operand> moved_operands(const pyops_layout* out, const pyops_layout* in,
                                    const char* name);

// The axes of a result and of an input of its shape.
std::vector<SequenceAxis> matching_axes(const ArrayLayout& out, const ArrayLayout& in);

void require_same_shape(const Operand& out, const Operand& in);

}  // namespace pyops

#pragma once

// What the plans of scatter, segment_reduce, stitch and erase have in common.

#include "core/reducers.h"
#include "ops/typed_plan.h"

namespace pyops {

// Checks a PYOPS_REDUCE_ value against the dtype of the operand `name`. Booleans sum as by "or".
Reduction checked_reduction(int32_t code, DType dtype, const char* name, bool keeps);

// The dtype of the cells that a kernel reduces: a complex number's parts, or the words of one that
// is only moved.
DType reduced_part(Reduction reduction, DType dtype);

// An array that the result starts from, and may be.
Operand starting_operand(const char* name, const pyops_layout* given, const Operand& result);

// Copies one operand to the result, unless it is the result, and then runs `kernel` if there is
// one.
KernelPointer starting_from(int operand, const std::vector<ArrayLayout>& layouts,
                            KernelPointer kernel);

}  // namespace pyops

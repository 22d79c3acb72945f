#pragma once

#include "common/sequences/layout.h"
#include "core/kernel.h"

namespace pyops::cpu {

// SequenceArrays names its operands. With a dtype that is_float(), a pack sums.
KernelPointer plan_sequences(const SequenceLayout& layout, DType summed);

}  // namespace pyops::cpu

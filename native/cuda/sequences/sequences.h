#pragma once

#include "common/sequences/layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

// SequenceArrays names its operands. With a dtype that is_float(), a pack sums.
KernelPointer plan_sequences(const SequenceLayout& layout, DType summed);

// Fails if the stream is being captured, and so cannot be waited for.
void require_no_capture(const Context& context);

// False if no entry is bad, and the lengths' sum fits. It waits for the stream unless it is true.
bool may_have_bad_lengths(const Lengths& lengths, const Context& context);

}  // namespace pyops::cuda

#pragma once

#include "common/remap/batch_layout.h"
#include "core/kernel.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

KernelPointer plan_batch(const SharedBatch& layout);

// Writes positions [begin, end) on the first axis of array k's place, a run of cells at a time. It
// needs no plan, and casts. `fill` is one element, or null for zeros.
PYOPS_DECLARE_KERNEL(void walk_array(const BatchLayout& layout, int64_t k, const char* in,
                                     const char* fill, char* out, int64_t begin, int64_t end))

}  // namespace pyops::cpu

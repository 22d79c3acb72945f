#pragma once

#include "common/index_sample/layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

KernelPointer plan_indexed(const IndexSampleLayout& layout);
KernelPointer plan_indexed(const IndexSampleGradLayout& layout);

// For those whose row_cells is above 1, or that sort.
KernelPointer plan_sorted_rows(const IndexSampleGradLayout& layout);
KernelPointer plan_rows(const IndexSampleLayout& layout);
KernelPointer plan_rows(const IndexSampleGradLayout& layout);

// Returns false if there was a bad index. It waits for the stream only if the rule allows one.
bool run_indexed(const Kernel& kernel, const IndexRule& rule, char* const* operands,
                 const Context& context);

}  // namespace pyops::cuda

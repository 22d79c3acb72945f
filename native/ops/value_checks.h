#pragma once

// Checks the values of a small operand on the host, before a kernel writes anything.

#include <functional>

#include "core/array_layout.h"
#include "core/kernel.h"

namespace pyops {

// Runs check(cells) on one operand, and then `kernel` unless that is null. Cells on a GPU are
// waited for, unless this call has just uploaded them.
KernelPointer checking(KernelPointer kernel, int operand, const char* name, Span span,
                       std::function<void(const char*)> check);

// For integers that each pick one of so many sources.
KernelPointer checking_samples(KernelPointer kernel, int operand, const ArrayLayout& samples,
                               int64_t source_count);

}  // namespace pyops

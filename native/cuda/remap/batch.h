#pragma once

#include "core/batch_layout.h"
#include "core/context.h"

namespace pyops::cuda {

// Without the layout's strides, `constant` is one element in host memory, or null for zeros.
void run_batch(const BatchLayout& layout, const char* const* inputs, const char* constant,
               char* out, const Context& context);

}  // namespace pyops::cuda

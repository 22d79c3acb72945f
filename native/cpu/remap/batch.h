#pragma once

#include "core/batch_layout.h"

namespace pyops::cpu {

// Without the layout's strides, `constant` is one element, or null for zeros.
void run_batch(const BatchLayout& layout, const char* const* inputs, const char* constant,
               char* out);

}  // namespace pyops::cpu

#pragma once

#include "common/erase/layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

// Writes the boxes, of which there are some.
KernelPointer plan_erase(const EraseLayout& layout);

}  // namespace pyops::cuda

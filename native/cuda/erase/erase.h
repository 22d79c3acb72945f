#pragma once

#include "common/erase/layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

// Writes the boxes, of which there are some.
// It writes only the boxes.
KernelPointer plan_erase(const EraseLayout& layout);

// Copies x as well, in the same pass. `otherwise` does the calls that do not suit it.
KernelPointer plan_copying_erase(const EraseLayout& layout, KernelPointer otherwise);

}  // namespace pyops::cuda

#pragma once

#include "common/erase/layout.h"
#include "core/kernel.h"

namespace pyops::cpu {

// Writes the boxes, of which there are some.
KernelPointer plan_erase(const EraseLayout& layout);

}  // namespace pyops::cpu

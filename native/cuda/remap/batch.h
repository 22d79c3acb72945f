#pragma once

#include "common/remap/batch_layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

KernelPointer plan_batch(const SharedBatch& layout);

}  // namespace pyops::cuda

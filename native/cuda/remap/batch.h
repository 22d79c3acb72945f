#pragma once

#include "core/batch_layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

KernelPointer plan_batch(const SharedBatch& layout);

}  // namespace pyops::cuda

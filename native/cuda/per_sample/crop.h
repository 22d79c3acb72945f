#pragma once

#include "core/crop_layout.h"
#include "core/kernel.h"

namespace pyops::cuda {

// The operands are those of CropLayout. The result is not empty.
KernelPointer plan_crop(const CropLayout& layout);
KernelPointer plan_crop_grad(const CropLayout& layout);

// Copies samples to the host, once the stream's earlier work is done.
void read_samples(char* to, const char* from, int64_t bytes, const Context& context);

}  // namespace pyops::cuda

#pragma once

#include "core/index_sample_layout.h"
#include "core/kernel.h"

namespace pyops::cpu {

KernelPointer plan_indexed(const IndexSampleLayout& layout);
KernelPointer plan_indexed(const IndexSampleGradLayout& layout);

}  // namespace pyops::cpu

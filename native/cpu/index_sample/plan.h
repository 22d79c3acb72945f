#pragma once

#include "common/index_sample/layout.h"
#include "core/kernel.h"

namespace pyops::cpu {

KernelPointer plan_indexed(const IndexSampleLayout& layout);
KernelPointer plan_indexed(const IndexSampleGradLayout& layout);

}  // namespace pyops::cpu

#pragma once

// The steps of pad's computed modes. Their one operand is the start of the first line.

#include "common/pad_computed/extension.h"
#include "common/pad_computed/statistic.h"
#include "core/kernel.h"

namespace pyops::cuda {

KernelPointer plan_lines(const Extension& extension, const Walk& lines);
KernelPointer plan_lines(const Statistic& statistic, const Walk& lines);
KernelPointer plan_medians(const Statistic& statistic, const Walk& lines);

}  // namespace pyops::cuda

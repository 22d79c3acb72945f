#pragma once

#include "common/pad_computed/extension.h"
#include "common/pad_computed/statistic.h"
#include "core/kernel.h"
#include "cpu/pad_computed/sweep.h"

namespace pyops::cpu {

// The steps of pad's computed modes. Their one operand is the start of the first line.
KernelPointer plan_lines(const Extension& extension, const Walk& lines);
KernelPointer plan_lines(const Statistic& statistic, const Walk& lines);

// Its operands are the result and the input.
KernelPointer plan_sweep(Sweep sweep);

}  // namespace pyops::cpu

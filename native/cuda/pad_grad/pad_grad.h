#pragma once

#include <memory>

#include "core/pad_grad_layout.h"
#include "cuda/runtime/launcher.h"

namespace pyops::cuda {

// The operands are dx and the incoming gradient.
std::unique_ptr<const Launcher> plan_pad_grad(const PadGradLayout& layout);

}  // namespace pyops::cuda

#pragma once

#include <memory>

#include "core/unpad_layout.h"
#include "cuda/launcher.h"

namespace pyops::cuda {

// The operands are dx and the incoming gradient.
std::unique_ptr<const Launcher> plan_unpad(const UnpadLayout& layout);

}  // namespace pyops::cuda

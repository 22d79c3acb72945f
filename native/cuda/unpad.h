#pragma once

#include <memory>

#include "core/unpad_layout.h"
#include "cuda/launcher.h"

namespace pyops::cuda {

// The operands are dx and the incoming gradient.
std::unique_ptr<const Launcher> plan_unpad(const UnpadLayout& layout);

// For a dense dx that is aligned to 16 bytes. Gives no launcher for a layout that it cannot do.
std::unique_ptr<const Launcher> plan_unpad_rows(const UnpadLayout& layout);

}  // namespace pyops::cuda

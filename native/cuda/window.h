#pragma once

#include <memory>

#include "core/window_layout.h"
#include "cuda/launcher.h"

namespace pyops::cuda {

// Its operands are those of the layout; an absent scale is null.
std::unique_ptr<const Launcher> plan_window(const WindowLayout& layout);

}  // namespace pyops::cuda

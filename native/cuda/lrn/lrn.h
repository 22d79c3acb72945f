#pragma once

#include <memory>

#include "core/lrn_layout.h"
#include "cuda/runtime/launcher.h"

namespace pyops::cuda {

// Its operands are those of the layout; an absent scale is null.
std::unique_ptr<const Launcher> plan_lrn(const LrnLayout& layout);

}  // namespace pyops::cuda

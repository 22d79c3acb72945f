#pragma once

#include <memory>

#include "core/where_grad_layout.h"
#include "cuda/runtime/launcher.h"

namespace pyops::cuda {

// The operands are those of WhereGradLayout::cells. Sums the terms whose mask is `wanted`.
std::unique_ptr<const Launcher> plan_where_grad(const WhereGradLayout& layout, bool wanted);

}  // namespace pyops::cuda

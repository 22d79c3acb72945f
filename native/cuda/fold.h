#pragma once

#include <memory>

#include "core/fold_layout.h"
#include "cuda/launcher.h"

namespace pyops::cuda {

// The operands are those of FoldLayout::cells. Sums the terms whose mask is `wanted`.
std::unique_ptr<const Launcher> plan_fold(const FoldLayout& layout, bool wanted);

}  // namespace pyops::cuda

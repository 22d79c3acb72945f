#pragma once

#include <memory>

#include "core/fold_layout.h"
#include "cuda/launcher.h"

namespace pyops::cuda {

// The operands are the result, the values and the mask. Sums the values whose mask is `wanted`.
std::unique_ptr<const Launcher> plan_fold(const FoldLayout& layout, bool wanted,
                                          bool mask_by_value);

}  // namespace pyops::cuda

#pragma once

#include <memory>

#include "core/convert.h"
#include "core/map_layout.h"
#include "cuda/launcher.h"

namespace pyops::cuda {

// For functor number `instance` of kFunctors.
std::unique_ptr<const Launcher> plan_map(int instance, const MapLayout& layout);

// The operands are dx, the condition, the gradient and dy, all but the second of 2 to 16 bytes.
std::unique_ptr<const Launcher> plan_split(const MapLayout& layout);

void convert(const MapLayout& layout, Conversion conversion, char* to, const char* from,
             const Context& context);

}  // namespace pyops::cuda

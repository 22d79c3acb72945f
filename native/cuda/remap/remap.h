#pragma once

#include <memory>

#include "core/context.h"
#include "core/remap_layout.h"

namespace pyops::cuda {

class Remap;

// Makes no CUDA call.
std::shared_ptr<const Remap> plan_remap(const RemapLayout& layout);

// `fill` is one element in host memory, or null for zeros.
void run_remap(const Remap& remap, const char* in, const char* fill, char* out,
               const Context& context);

}  // namespace pyops::cuda

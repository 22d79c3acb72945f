#pragma once

#include <memory>

#include "core/index_sample_layout.h"
#include "cuda/runtime/launcher.h"

namespace pyops::cuda {

// These launchers take a fifth operand: an int to set on meeting a bad index, or null.
constexpr int kBadFlagOperand = 4;
std::unique_ptr<const Launcher> plan_indexed(const IndexSampleLayout& layout);
std::unique_ptr<const Launcher> plan_indexed(const IndexSampleGradLayout& layout);

// Returns false if there was a bad index. It waits for the stream only if the rule allows one.
bool run_indexed(const Launcher& launcher, const IndexRule& rule, char* const* operands,
                 const Context& context);

}  // namespace pyops::cuda

#pragma once

#include <memory>
#include <vector>

#include "ops/typed_plan.h"

namespace pyops {

// Runs the functor called `name` whose stored types are the layouts' dtypes, the result's first.
KernelPointer elementwise_kernel(const char* name, const std::vector<ArrayLayout>& layouts);

// Fails unless the operands after the first broadcast to its shape.
void require_broadcast(const std::vector<Operand>& operands);

}  // namespace pyops

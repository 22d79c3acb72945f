#include "ops/move.h"

#include "cpu/remap/plan.h"
#include "cuda/remap/plan.h"
#include "ops/back_ends.h"

namespace pyops {

Move::Move(RemapLayout layout)
    : kernel_(on_both(simplify(std::move(layout)), cpu::plan_remap,
                      [](const auto& simplified) { return cuda::plan_remap(simplified); })) {}

}  // namespace pyops

#include "cpu/where_grad/plan.h"

#include "cpu/where_grad/where_grad.h"

namespace pyops::cpu {
namespace {

const KernelName kSums{Device::cpu, "where_grad.sums"};
const KernelName kSlices{Device::cpu, "where_grad.slices"};
const KernelName kSplit{Device::cpu, "where_grad.split"};

}  // namespace

KernelPointer plan_where_grad(const WhereGradLayout& layout, bool wanted) {
  const int64_t scratch_bytes = fold_scratch_size(layout);
  const auto body = [=](char* const* operands, const Context& context) {
    fold(layout, wanted, operands, context.scratch);
  };
  return named_kernel(scratch_bytes > 0 ? kSlices : kSums, body, scratch_bytes);
}

KernelPointer plan_split(const ElementwiseLayout& layout) {
  return named_kernel(kSplit,
                      [=](char* const* operands, const Context&) { split(layout, operands); });
}

}  // namespace pyops::cpu

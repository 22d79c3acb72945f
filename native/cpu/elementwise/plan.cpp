#include "cpu/elementwise/plan.h"

#include "cpu/elementwise/elementwise.h"

namespace pyops::cpu {
namespace {

const KernelName kChunks{Device::cpu, "elementwise.chunks"};

}  // namespace

KernelPointer plan_elementwise(int instance, const ElementwiseLayout& layout) {
  return named_kernel(kChunks, [=](char* const* operands, const Context&) {
    elementwise(instance, layout, operands);
  });
}

}  // namespace pyops::cpu

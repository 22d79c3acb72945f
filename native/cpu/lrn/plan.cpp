#include "cpu/lrn/plan.h"

#include "cpu/lrn/lrn.h"

namespace pyops::cpu {
namespace {

const KernelName kRows{Device::cpu, "lrn.rows"};
const KernelName kPlanes{Device::cpu, "lrn.planes"};

}  // namespace

KernelPointer plan_lrn(const LrnLayout& layout) {
  LrnStream planned(layout);
  const KernelName& name = planned.columns == 1 ? kRows : kPlanes;
  return named_kernel(name, [stream = std::move(planned)](char* const* operands, const Context&) {
    stream.run(operands);
  });
}

}  // namespace pyops::cpu

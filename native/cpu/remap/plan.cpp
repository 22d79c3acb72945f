#include "cpu/remap/plan.h"

#include "cpu/remap/remap.h"

namespace pyops::cpu {
namespace {

const KernelName kRuns{Device::cpu, "remap.runs"};
const KernelName kShuffles{Device::cpu, "remap.shuffles"};

}  // namespace

KernelPointer plan_remap(const RemapLayout& layout) {
  Remap planned(layout);
  const KernelName& name = planned.one_cell.steps.empty() ? kRuns : kShuffles;
  return named_kernel(name, [remap = std::move(planned)](char* const* operands, const Context&) {
    remap.run(operands[1], operands[2], operands[0]);
  });
}

}  // namespace pyops::cpu

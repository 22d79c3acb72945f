#include "cpu/pad_computed/plan.h"

#include "cpu/pad_computed/pad_computed.h"

namespace pyops::cpu {
namespace {

const KernelName kExtension{Device::cpu, "pad_computed.extension"};
const KernelName kStatistic{Device::cpu, "pad_computed.statistic"};
const KernelName kMedian{Device::cpu, "pad_computed.median"};
const KernelName kSweep{Device::cpu, "pad_computed.sweep"};

}  // namespace

KernelPointer plan_lines(const Extension& extension, const Walk& lines) {
  return named_kernel(
      kExtension, [=](char* const* first, const Context&) { run_lines(extension, lines, *first); });
}

KernelPointer plan_lines(const Statistic& statistic, const Walk& lines) {
  return named_kernel(
      statistic.rule == Statistic::median ? kMedian : kStatistic,
      [=](char* const* first, const Context&) { run_lines(statistic, lines, *first); });
}

KernelPointer plan_sweep(Sweep planned) {
  return named_kernel(kSweep, [sweep = std::move(planned)](char* const* operands, const Context&) {
    sweep.run(operands[1], operands[0]);
  });
}

}  // namespace pyops::cpu

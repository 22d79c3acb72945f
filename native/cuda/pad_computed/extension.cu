// Extends lines, a cell per thread. One kernel serves every dtype, since pads are seldom large.

#include "cuda/pad_computed/plan.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/tuning.h"
#include "cuda/runtime/walk.cuh"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "pad_computed.extension"};

struct ExtensionArgs {
  Extension extension;
  char* first;
  int* any_flat;  // one for each side
  uint64_t count;
  Divider<uint64_t> inner;  // the lines, or the cells of one: whichever lie closer together
  int side_by_side;
  DeviceWalk lines;
};

__device__ __forceinline__ uint64_t thread_number() {
  return uint64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
}

__global__ void __launch_bounds__(kBlockThreads)
    find_flat_ramps(const __grid_constant__ ExtensionArgs args) {
  if (thread_number() >= args.count) return;
  const int side = thread_number() % 2;
  const char* const line = args.first + args.lines.offset_of(thread_number() / 2);
  visit_real(args.extension.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if (Extension::is_flat<T>(line, args.extension.sides[side])) args.any_flat[side] = 1;
  });
}

__global__ void __launch_bounds__(kBlockThreads)
    extend(const __grid_constant__ ExtensionArgs args) {
  uint64_t outer = thread_number();
  if (outer >= args.count) return;
  const uint64_t inner = args.inner.split(outer);
  char* const line = args.first + args.lines.offset_of(args.side_by_side ? inner : outer);
  const int64_t place = (args.side_by_side ? outer : inner) - args.extension.sides[0].count;
  const int side = place >= 0;
  const bool any_flat = args.extension.rule == Extension::ramp && args.any_flat[side];
  const Extension::Side& own = args.extension.sides[side];
  visit_real(args.extension.dtype, [&](auto tag) {
    const auto edge = *reinterpret_cast<const typename decltype(tag)::type*>(line + own.edge);
    args.extension.visit_rule([&](auto rule) {
      args.extension.write<decltype(rule)::value>(line + own.edge, edge, own, own.step,
                                                  side ? place + 1 : -place, any_flat);
    });
  });
}

class ExtensionLauncher final : public Kernel {
 public:
  ExtensionLauncher(const Extension& extension, const Walk& lines) : line_count_(lines.count) {
    const int64_t cells = extension.sides[0].count + extension.sides[1].count;
    args_.extension = extension;
    args_.count = lines.count * cells;
    args_.side_by_side = lie_side_by_side(lines, extension.sides[0].step);
    args_.inner = Divider<uint64_t>(args_.side_by_side ? lines.count : cells);
    args_.lines = DeviceWalk(lines);
    kName.choose();
  }

  int64_t scratch_size(bool) const override {
    return args_.extension.rule == Extension::ramp ? 2 * sizeof(int) : 0;
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    args_.lines.require_fit();
    ExtensionArgs args = args_;
    args.first = operands[0];
    args.any_flat = static_cast<int*>(context.scratch);
    const auto start = [&](auto kernel, int64_t count) {
      args.count = count;
      launch(kernel, {divide_up(count, kBlockThreads), kBlockThreads}, context.stream, args);
    };
    if (args.extension.rule == Extension::ramp) {
      const auto stream = static_cast<cudaStream_t>(context.stream);
      check(cudaMemsetAsync(args.any_flat, 0, scratch_size(false), stream), "clear a flag");
      start(find_flat_ramps, 2 * line_count_);
    }
    start(extend, args_.count);
  }

 private:
  ExtensionArgs args_{};
  int64_t line_count_;
};

}  // namespace

KernelPointer plan_lines(const Extension& extension, const Walk& lines) {
  return std::make_unique<ExtensionLauncher>(extension, lines);
}

}  // namespace pyops::cuda

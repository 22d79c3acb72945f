// The remap kernel for any layout: each thread finds the source of every unit that it moves.

#include "core/arithmetic.h"
#include "cuda/remap/axis_map.cuh"
#include "cuda/remap/kernels.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "remap.gather"};

// Every axis has length 2 or more, and the result's size fits 63 bits.
constexpr int kAnyAxes = 64;

template <class Index, int kCapacity>
struct GatherArgs {
  Fill fill;
  Divider<Index> fill_units;
  const char* in;
  char* out;
  Index count;
  // If not 0, a thread's units are the same one of several items of a batch, this far apart in the
  // result and in the input.
  Index out_hop;
  Index in_hop;
  int out_dense;
  AxisMaps<Index, kCapacity> maps;
  Index out_strides[kCapacity];

  __device__ Index out_offset(Index flat) const {
    Index offset = 0;
#pragma unroll 1
    for (int k = 0; k < maps.rank; ++k) offset += maps.axes[k].length.split(flat) * out_strides[k];
    return offset;
  }

  template <class Unit>
  __device__ Unit fill_at(Index flat) const {
    const Index k = fill_units.remainder(flat);
    if (fill.on_device != nullptr) return __ldg(reinterpret_cast<const Unit*>(fill.on_device) + k);
    return reinterpret_cast<const Unit*>(fill.bytes)[k];
  }
};

template <class Unit, class Index, int kCapacity>
__global__ void __launch_bounds__(kBlockThreads)
    gather(const __grid_constant__ GatherArgs<Index, kCapacity> args) {
  constexpr int N = kUnitsPerThread;
  Index flat[N];
  Index offset[N];
  if (kCapacity == kFewAxes && args.out_hop != 0) {
    const Index first = blockIdx.x * kBlockThreads + threadIdx.x;
    if (first >= args.out_hop) return;
    Index source[1];
    args.maps.locate({first}, source);
    const Index hop = source[0] == kNoSource<Index> ? 0 : args.in_hop;
#pragma unroll
    for (int j = 0; j < N; ++j) flat[j] = first + j * args.out_hop, offset[j] = source[0] + j * hop;
  } else {
#pragma unroll
    for (int j = 0; j < N; ++j) flat[j] = (Index{blockIdx.x} * N + j) * kBlockThreads + threadIdx.x;
    args.maps.locate(flat, offset);
  }

  Unit units[N];
#pragma unroll
  for (int j = 0; j < N; ++j) {
    units[j] = *reinterpret_cast<const Unit*>(args.fill.bytes);
    if (flat[j] < args.count && offset[j] != kNoSource<Index>) {
      units[j] = __ldg(reinterpret_cast<const Unit*>(args.in) + offset[j]);
    }
  }
  if (args.fill_units.divisor > 1) {
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (offset[j] == kNoSource<Index>) units[j] = args.template fill_at<Unit>(flat[j]);
    }
  }
#pragma unroll
  for (int j = 0; j < N; ++j) offset[j] = flat[j];
  if (!args.out_dense) {
#pragma unroll
    for (int j = 0; j < N; ++j) offset[j] = args.out_offset(flat[j]);
  }
#pragma unroll
  for (int j = 0; j < N; ++j) {
    if (flat[j] < args.count) reinterpret_cast<Unit*>(args.out)[offset[j]] = units[j];
  }
}

template <class Index, int kCapacity>
class GatherKernel final : public RemapKernel {
 public:
  explicit GatherKernel(const RemapLayout& layout) : lowest_(layout.source_span().low) {
    args_.count = layout.out_items();
    args_.out_dense = layout.out_dense();
    args_.maps = AxisMaps<Index, kCapacity>(layout);
    for (int k = 0; k < layout.rank(); ++k) {
      args_.out_strides[k] = layout.axes[layout.rank() - 1 - k].out_stride / layout.item;
    }
    blocks_ = divide_up(args_.count, kBlockThreads * kUnitsPerThread);
    if (kCapacity == kFewAxes && layout.rank() > 1 && !layout.axes[0].padded() &&
        layout.axes[0].extent >= 2 * kUnitsPerThread) {
      const int64_t items = divide_up(layout.axes[0].extent, kUnitsPerThread);
      args_.out_hop = items * layout.out_items(1);
      args_.in_hop = items * layout.axes[0].in_stride / layout.item;
      blocks_ = divide_up(args_.out_hop, kBlockThreads);
    }
    kernel_ = visit_unit(layout.item, [](auto unit) {
      return gather<typename decltype(unit)::type, Index, kCapacity>;
    });
  }

  void launch(const char* in, const Fill& fill, char* out, void* stream) const override {
    Args args = args_;
    args.fill = fill;
    args.fill_units = Divider<Index>(fill.units);
    args.in = in + lowest_;
    args.out = out;
    cuda::launch(kernel_, {blocks_, kBlockThreads}, stream, args);
  }

  const KernelName& name() const override { return kName; }

 private:
  using Args = GatherArgs<Index, kCapacity>;
  Args args_{};
  int64_t lowest_;
  int64_t blocks_;
  void (*kernel_)(Args);
};

}  // namespace

RemapKernelPointer plan_gather(const RemapLayout& layout) {
  const Axis outermost = layout.axes.empty() ? Axis{} : layout.axes.front();
  const bool out_fits = outermost.out_stride / layout.item < INT32_MAX / outermost.length();
  if (layout.rank() <= kFewAxes && fits_32_bits(layout) && out_fits) {
    return std::make_unique<GatherKernel<uint32_t, kFewAxes>>(layout);
  }
  return std::make_unique<GatherKernel<uint64_t, kAnyAxes>>(layout);
}

}  // namespace pyops::cuda

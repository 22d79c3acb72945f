// The kernels that copy between any two layouts and dtypes, and the choice between them.

#include <cuda_pipeline_primitives.h>

#include <numeric>
#include <optional>

#include "core/convert.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/walk.cuh"
#include "cuda/transpose/plan.h"
#include "cuda/transpose/tile_plan.h"

namespace pyops::cuda {
namespace {

const KernelName kTilesName{Device::cuda, "transpose.tiles"};
const KernelName kCellsName{Device::cuda, "transpose.cells"};

template <class Thread>
__global__ void __launch_bounds__(kBlockThreads) copy_tiles(const __grid_constant__ TileArgs args) {
  extern __shared__ __align__(128) char staged[];
  const Thread thread(args, staged, blockIdx.x, threadIdx.x, blockDim.x);
  thread.stage([](char* to, const char* from) { __pipeline_memcpy_async(to, from, 16); });
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  thread.write();
}

struct CellArgs {
  Conversion conversion;
  char* out;
  const char* in;
  uint64_t count;
  DeviceWalk out_walk;
  DeviceWalk in_walk;
};

// For the casts that tiles do not make: of swapped or misaligned numbers, and a few rare pairs.
__global__ void __launch_bounds__(kBlockThreads) cast_cells(const __grid_constant__ CellArgs args) {
  const uint64_t cell = uint64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (cell >= args.count) return;
  args.conversion(args.out + args.out_walk.offset_of(cell), args.in + args.in_walk.offset_of(cell));
}

DeviceWalk device_walk(const CopyLayout& layout, int64_t CopyAxis::* stride) {
  ArrayLayout array;
  for (const CopyAxis& axis : layout.axes) {
    array.shape.push_back(axis.extent);
    array.strides.push_back(axis.*stride);
  }
  AxisList axes(layout.rank());
  std::iota(axes.rbegin(), axes.rend(), 0);
  const DeviceWalk walk(Walk(array, axes));
  walk.require_fit();
  return walk;
}

class Copy final : public Kernel {
 public:
  explicit Copy(const CopyLayout& layout) : layout_(layout) {
    if (!TilePlan::suits(layout)) {
      kCellsName.choose();
      return;
    }
    tiles_.emplace(layout);
    kernel_ = visit_tile_thread(layout.from, layout.to,
                                [](auto tag) { return &copy_tiles<typename decltype(tag)::type>; });
    kTilesName.choose();
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    copy(operands[1], operands[0], context.stream);
  }

 private:
  void copy(const char* in, char* out, void* stream) const {
    in += layout_.in_offset;
    out += layout_.out_offset;
    const DType from = layout_.from, to = layout_.to;
    const int in_unit = alignment_of(reinterpret_cast<uintptr_t>(in), from.alignment());
    const int out_unit = alignment_of(reinterpret_cast<uintptr_t>(out), to.alignment());
    if (tiles_ && in_unit == from.size && out_unit == to.size) {
      launch(kernel_, {tiles_->blocks, kBlockThreads, tiles_->shared_bytes}, stream,
             tiles_->args(in, out));
    } else if (from == to) {
      Copy(CopyLayout(from, to, layout_.axes, std::min(in_unit, out_unit))).copy(in, out, stream);
    } else {
      const int64_t count = layout_.count();
      launch(cast_cells, {divide_up(count, kBlockThreads), kBlockThreads}, stream,
             CellArgs{Conversion(from, to), out, in, static_cast<uint64_t>(count),
                      device_walk(layout_, &CopyAxis::out_stride),
                      device_walk(layout_, &CopyAxis::in_stride)});
    }
  }

  CopyLayout layout_;
  std::optional<TilePlan> tiles_;
  void (*kernel_)(TileArgs) = nullptr;
};

}  // namespace

KernelPointer plan_copy(const CopyLayout& layout) { return std::make_unique<Copy>(layout); }

}  // namespace pyops::cuda

// resize and resize_grad: chooses among the walk, the tiles and single cells.

#include "cuda/resize/resize.h"

#include "cuda/resize/kernels.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/temporary.h"

namespace pyops::cuda {
namespace {

const KernelName kWalk{Device::cuda, "resize.walk"};
const KernelName kTiles{Device::cuda, "resize.tiles"};
const KernelName kCells{Device::cuda, "resize.cells"};

bool is_aligned(const ResizeCall& call, uint64_t input_bits, uint64_t result_bits) {
  return input_bits % call.input_dtype().size == 0 && result_bits % call.result_dtype().size == 0;
}

}  // namespace

KernelPointer plan_resize(const ResizeLayout& layout) {
  const ResizeCall shapes = layout.call();
  const bool is_usual =
      is_aligned(shapes, layout.input_stride_bits(), layout.result_stride_bits()) &&
      layout.depths.size() <= 1 && !shapes.shares_sources();
  std::optional<ResizeWay> way = is_usual ? plan_walk(layout) : std::nullopt;
  const bool walks = way.has_value();
  if (is_usual && !walks) way = plan_tiles(layout);
  const KernelName& name = walks ? kWalk : way ? kTiles : kCells;
  if (!way) way = plan_cells(layout);

  const int64_t table_bytes = layout.crop.table.size() * sizeof(int64_t);
  const auto run = [layout, way, table_bytes](char* const* operands, Context context) {
    const DeviceScope scope(context.device);
    const BoundCrop bound(layout.crop, operands);
    ResizeCall call{bound.call, layout.rule};
    if (call.table != nullptr) {
      upload(static_cast<char*>(context.scratch), reinterpret_cast<const char*>(call.table),
             table_bytes, context);
      call.table = static_cast<const int64_t*>(context.scratch);
    }
    const intptr_t after_table = reinterpret_cast<intptr_t>(context.scratch) + table_bytes;
    context.scratch = reinterpret_cast<void*>(rounded_up(after_table, 16));
    uint64_t input = bound.source_bits, result = reinterpret_cast<uintptr_t>(call.windows);
    if (call.gradient) std::swap(input, result);
    is_aligned(call, input, result) ? way->run(call, context)
                                    : plan_cells(layout).run(call, context);
  };
  return named_kernel(name, run,
                      table_bytes + (way->scratch_bytes > 0 ? way->scratch_bytes + 16 : 0));
}

}  // namespace pyops::cuda

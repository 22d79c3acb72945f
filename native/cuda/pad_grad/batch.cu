// The gradient of pad for a batch of any items, such as planes and volumes. A thread sums the same
// cell of several items, which share the cost of finding its sources. The cache brings together
// what neighbouring threads read.

#include <algorithm>

#include "cuda/pad_grad/kernels.cuh"
#include "cuda/pad_grad/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "pad_grad.batch"};

constexpr int kMostAxes = 3;
constexpr int kMostItems = pad_grad_items_per_thread(1);

// Offsets count elements.
struct BatchArgs {
  char* dx;
  const char* grad;
  uint32_t threads;
  uint32_t item_stride;
  Divider<uint32_t> cell;  // an innermost axis without pads, or 1
  int rank;
  OuterAxes::Step axes[kMostAxes];  // innermost first
  // From a thread's first item to each of the others, which the threads from the given one on
  // write.
  int64_t grad_bytes[kMostItems];
  uint32_t dx_cells[kMostItems];
  uint32_t first_threads[kMostItems];
};

template <class T>
__global__ void __launch_bounds__(kBlockThreads, 4)
    pad_grad_batch(const __grid_constant__ BatchArgs args) {
  constexpr int N = pad_grad_items_per_thread(sizeof(T));
  const uint32_t thread = blockIdx.x * kBlockThreads + threadIdx.x;
  if (thread >= args.threads) return;
  uint32_t rest = thread;
  uint32_t origin = args.cell.split(rest);
  Readers<uint32_t> along[kMostAxes];
#pragma unroll
  for (int k = 0; k < kMostAxes; ++k) {
    const OuterAxes::Step& axis = args.axes[k];
    along[k] = k < args.rank ? axis.folded.readers(axis.extent.split(rest))
                             : Readers<uint32_t>{0, 1, 2, 1};
  }
  origin += rest * args.item_stride;

  Computed<T> sums[N] = {};
  Readers<uint32_t> plane = along[2];
#pragma unroll 1
  do {
    Readers<uint32_t> row = along[1];
#pragma unroll 1
    do {
      const uint32_t start =
          origin + plane.position * args.axes[2].stride + row.position * args.axes[1].stride;
      Readers<uint32_t> column = along[0];
#pragma unroll 1
      do {
        const T* const source =
            reinterpret_cast<const T*>(args.grad) + (start + column.position * args.axes[0].stride);
        T loaded[N];
#pragma unroll
        for (int j = 0; j < N; ++j)
          loaded[j] =
              load_number_if<T>(true, reinterpret_cast<const char*>(source) + args.grad_bytes[j]);
#pragma unroll
        for (int j = 0; j < N; ++j) sums[j] += number_cast<Computed<T>>(loaded[j]);
      } while (column.next(), column.valid());
    } while (row.next(), row.valid());
  } while (plane.next(), plane.valid());

  T* const dx = reinterpret_cast<T*>(args.dx) + thread;
#pragma unroll
  for (int j = 0; j < N; ++j) {
    store_if(thread >= args.first_threads[j], dx + args.dx_cells[j], number_cast<T>(sums[j]));
  }
}

}  // namespace

KernelPointer plan_pad_grad_batch(const PadGradLayout& layout) {
  const int64_t size = layout.dtype.size;
  const Axis& batch = layout.axes[0];
  const bool has_cells = !layout.axes.back().padded();
  const int rank = layout.axes.size() - 1 - has_cells;
  const int items = pad_grad_items_per_thread(size);
  if (batch.padded() || 2 * batch.extent < items || rank < 1 || rank > kMostAxes) return nullptr;

  BatchArgs args{};
  args.item_stride = batch.out_stride / size;
  args.cell = Divider<uint32_t>(has_cells ? layout.axes.back().extent : 1);
  args.rank = rank;
  for (int k = 0; k < rank; ++k) {
    const Axis& axis = layout.axes[rank - k];
    args.axes[k] = {Divider<uint32_t>(axis.extent), FoldedAxis<uint32_t>(axis),
                    static_cast<uint32_t>(axis.out_stride / size)};
  }
  // The batch is cut into equal parts, of which the last is moved back to end with it.
  const int64_t cells = layout.count() / batch.extent;
  const int64_t part = divide_up(batch.extent, items);
  args.threads = part * cells;
  for (int j = 0; j < items; ++j) {
    const int64_t first = std::min(j * part, batch.extent - part);
    args.grad_bytes[j] = first * batch.out_stride;
    args.dx_cells[j] = first * cells;
    args.first_threads[j] = std::min(j * part - first, part) * cells;
  }
  return visit_float(layout.dtype, [&](auto tag) {
    return pad_grad_launcher(kName, pad_grad_batch<typename decltype(tag)::type>,
                             {divide_up(args.threads, kBlockThreads), kBlockThreads}, args);
  });
}

}  // namespace pyops::cuda

// erase. A few blocks own a box, and a team of threads a piece of one of its rows. Boxes that
// overlap write the same values.

#include <algorithm>

#include "cuda/erase/erase.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {
namespace {

const KernelName kBoxes{Device::cuda, "erase.boxes"};

constexpr int64_t kPieceBytes = 4 << 10;
constexpr int kTeamThreads = 8;

struct EraseArgs {
  EraseLayout layout;
  uint32_t blocks_per_box;
};

// With `step` 0, `from` is a vector that repeats the cell.
template <class Unit>
__device__ __forceinline__ void write_run(char* to, const char* from, int step, int bytes,
                                          int member) {
  const bool has_vectors =
      step == 0 || misalignment(to, sizeof(uint4)) == misalignment(from, sizeof(uint4));
  const int head =
      has_vectors ? min(-misalignment(to, sizeof(uint4)) % int{sizeof(uint4)}, bytes) : bytes;
  const int end = head + (bytes - head) / int{sizeof(uint4)} * int{sizeof(uint4)};
  const auto copy = [&](auto tag, int first, int last) {
    using T = typename decltype(tag)::type;
    for (int at = first + member * sizeof(T); at < last; at += kTeamThreads * sizeof(T)) {
      *reinterpret_cast<T*>(to + at) = *reinterpret_cast<const T*>(from + at * step);
    }
  };
  copy(Tag<uint4>{}, head, end), copy(Tag<Unit>{}, 0, head), copy(Tag<Unit>{}, end, bytes);
}

template <class Unit>
__global__ void __launch_bounds__(kBlockThreads)
    erase_boxes(const __grid_constant__ EraseArgs args) {
  constexpr int kTeams = kBlockThreads / kTeamThreads;
  constexpr int64_t kPieceCells = kPieceBytes / sizeof(Unit);
  const EraseLayout& layout = args.layout;
  __shared__ alignas(EraseLayout::Box) char room[sizeof(EraseLayout::Box)];
  if (threadIdx.x == 0) new (room) EraseLayout::Box(layout, blockIdx.x / args.blocks_per_box);
  __syncthreads();
  const auto& box = *reinterpret_cast<const EraseLayout::Box*>(room);
  const EraseLayout::Axis &inner = layout.axes[0], &outer = layout.axes[1];
  const int64_t cells = inner.extent * box.counts[1], pieces = divide_up(cells, kPieceCells);
  const int member = threadIdx.x % kTeamThreads;
  for (int64_t task = blockIdx.x % args.blocks_per_box * kTeams + threadIdx.x / kTeamThreads;
       task < box.rows * pieces; task += args.blocks_per_box * kTeams) {
    char* to;
    const char* from;
    box.find(layout, task / pieces, to, from);
    const int64_t first = task % pieces * kPieceCells, end = lesser(first + kPieceCells, cells);
    if (layout.has_runs) {
      const int step = !layout.by_value;
      write_run<Unit>(to + first * sizeof(Unit), from + first * sizeof(Unit) * step, step,
                      (end - first) * sizeof(Unit), member);
      continue;
    }
    for (int64_t cell = first + member; cell < end; cell += kTeamThreads) {
      const int64_t column = cell / inner.extent, k = cell % inner.extent;
      *reinterpret_cast<Unit*>(to + column * outer.stride + k * inner.stride) =
          *reinterpret_cast<const Unit*>(from + column * outer.value_stride +
                                         k * inner.value_stride);
    }
  }
}

}  // namespace

KernelPointer plan_erase(const EraseLayout& layout) {
  const int64_t boxes = layout.batch.extent * layout.boxes;
  const uint32_t blocks = std::min(divide_up(2 * kBlocksToFillDevice, boxes),
                                   divide_up(layout.sample_bytes, 8 * kPieceBytes));
  const auto kernel =
      visit_unit(layout.size, [](auto tag) { return erase_boxes<typename decltype(tag)::type>; });
  return named_kernel(kBoxes, [=](char* const* operands, const Context& context) {
    const DeviceScope scope(context.device);
    launch(kernel, {boxes * blocks, kBlockThreads}, context.stream,
           {layout.bound(operands), blocks});
  });
}

}  // namespace pyops::cuda

// erase. A team of threads owns a piece of one row of a box. Boxes that overlap write the same
// values.
//
// In place, a few blocks own a box. Otherwise a block copies a slab of a sample through shared
// memory, and there writes the parts of boxes that lie in it.

#include <algorithm>

#include "core/divider.h"
#include "cuda/erase/erase.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/staging.cuh"

namespace pyops::cuda {
namespace {

const KernelName kBoxes{Device::cuda, "erase.boxes"};
const KernelName kSlabs{Device::cuda, "erase.slabs"};

constexpr int64_t kPieceBytes = 4 << 10;
constexpr int64_t kSlabBytes = 16 << 10;  // 32 KiB lost 4 points
constexpr int kSlabBoxes = 16;
constexpr int kTeamThreads = 8, kTeams = kBlockThreads / kTeamThreads;

using Box = EraseLayout::Box;

struct EraseArgs {
  EraseLayout layout;
  uint32_t blocks_per_box;
};

// A line is all cells of the axes up to `cut`, and a slab is so many cells of that axis.
struct SlabArgs {
  EraseLayout layout;
  const char* x;
  int32_t cut;
  int64_t slab_cells, cell_bytes;
  Divider<uint32_t> line_slabs, sample_lines;
};

// Without `from`, the run takes the vector that repeats a cell.
template <class Unit>
__device__ __forceinline__ void write_run(char* to, const char* from, uint4 repeated, int bytes,
                                          int member) {
  const bool has_vectors =
      from == nullptr || misalignment(to, sizeof(uint4)) == misalignment(from, sizeof(uint4));
  const int head =
      has_vectors ? min(-misalignment(to, sizeof(uint4)) % int{sizeof(uint4)}, bytes) : bytes;
  const int end = head + ((bytes - head) & -int{sizeof(uint4)});
  const auto copy = [&](auto tag, int first, int last) {
    using T = typename decltype(tag)::type;
#pragma unroll 1
    for (int at = first + member * sizeof(T); at < last; at += kTeamThreads * sizeof(T)) {
      *reinterpret_cast<T*>(to + at) =
          from ? *reinterpret_cast<const T*>(from + at) : first_unit<T>(repeated);
    }
  };
  copy(Tag<uint4>{}, head, end), copy(Tag<Unit>{}, 0, head), copy(Tag<Unit>{}, end, bytes);
}

// The block is one of so many that share the box.
template <class Unit>
__device__ __forceinline__ void write_box(const EraseLayout& layout, const Box& box, uint32_t block,
                                          uint32_t blocks) {
  constexpr int64_t kPieceCells = kPieceBytes / sizeof(Unit);
  const EraseLayout::Axis &inner = layout.axes[0], &outer = layout.axes[1];
  const int64_t cells = inner.extent * box.counts[1], pieces = divide_up(cells, kPieceCells);
  const int member = threadIdx.x % kTeamThreads;
  for (int64_t task = block * kTeams + threadIdx.x / kTeamThreads; task < box.rows * pieces;
       task += blocks * kTeams) {
    char* to;
    const char* from;
    const int64_t row = pieces == 1 ? task : task / pieces;
    box.find(layout, row, to, from);
    const int64_t first = (task - row * pieces) * kPieceCells,
                  end = lesser(first + kPieceCells, cells);
    if (layout.has_runs) {
      write_run<Unit>(
          to + first * sizeof(Unit), layout.by_value ? nullptr : from + first * sizeof(Unit),
          *reinterpret_cast<const uint4*>(layout.held), (end - first) * sizeof(Unit), member);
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

template <class Unit>
__global__ void __launch_bounds__(kBlockThreads)
    erase_boxes(const __grid_constant__ EraseArgs args) {
  __shared__ alignas(Box) char room[sizeof(Box)];
  if (threadIdx.x == 0) new (room) Box(args.layout, blockIdx.x / args.blocks_per_box);
  __syncthreads();
  write_box<Unit>(args.layout, *reinterpret_cast<const Box*>(room),
                  blockIdx.x % args.blocks_per_box, args.blocks_per_box);
}

template <class Unit>
__global__ void __launch_bounds__(kBlockThreads, lesser(5, kMostResidentBlocks))
    erase_slabs(const __grid_constant__ SlabArgs args) {
  const EraseLayout& layout = args.layout;
  const int64_t extent = layout.axes[args.cut].extent;
  uint32_t line = blockIdx.x;
  const int64_t first = args.line_slabs.split(line) * args.slab_cells;
  const int64_t end = lesser(first + args.slab_cells, extent);
  const int64_t offset = (line * extent + first) * args.cell_bytes;
  const Unit* const from = reinterpret_cast<const Unit*>(args.x + offset);
  Unit* const to = reinterpret_cast<Unit*>(layout.out + offset);
  extern __shared__ uint4 slab[];
  Unit* const copy =
      reinterpret_cast<Unit*>(slab) + misalignment(from, sizeof(uint4)) / sizeof(Unit);
  const uint32_t units = (end - first) * args.cell_bytes / sizeof(Unit);
  start_staging(copy, from, units);

  __shared__ alignas(Box) char room[kSlabBoxes][sizeof(Box)];
  uint32_t sample = line, rest = args.sample_lines.split(sample);
  if (threadIdx.x < layout.boxes) {
    Box* const box =
        new (room[threadIdx.x]) Box(layout, sample * layout.boxes + threadIdx.x, [&](int k) {
          if (k <= args.cut) return k < args.cut ? Run{0, layout.axes[k].extent} : Run{first, end};
          const uint32_t cells = layout.axes[k].extent, own = rest % cells;
          rest /= cells;
          return Run{own, own + 1};
        });
    box->out = reinterpret_cast<char*>(copy) + (box->out - reinterpret_cast<char*>(to));
  }
  finish_staging();
  for (int k = 0; k < layout.boxes; ++k) {
    write_box<Unit>(layout, *reinterpret_cast<const Box*>(room[k]), 0, 1);
    __syncthreads();
  }
  for_run(
      to, units, [&](uint32_t k) { to[k] = copy[k]; },
      [&](uint32_t k) { *reinterpret_cast<uint4*>(to + k) = *reinterpret_cast<uint4*>(copy + k); });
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

KernelPointer plan_copying_erase(const EraseLayout& layout, KernelPointer otherwise) {
  SlabArgs args{};
  args.cut = 1, args.cell_bytes = layout.axes[0].extent * layout.size;
  while (args.cut + 1 < layout.rank && args.cell_bytes * layout.axes[args.cut].extent <= kSlabBytes)
    args.cell_bytes *= layout.axes[args.cut++].extent;
  if (!layout.is_dense || layout.boxes > kSlabBoxes || args.cell_bytes > kSlabBytes)
    return otherwise;
  const int64_t extent = layout.axes[args.cut].extent;
  const int64_t slabs = divide_up(extent, kSlabBytes / args.cell_bytes);
  const int64_t lines = layout.sample_bytes / args.cell_bytes / extent;
  args.slab_cells = divide_up(extent, slabs);
  const Grid grid{layout.batch.extent * lines * slabs, kBlockThreads,
                  args.slab_cells * args.cell_bytes + int64_t{sizeof(uint4)}};
  if (grid.blocks > INT32_MAX) return otherwise;
  args.line_slabs = Divider<uint32_t>(slabs), args.sample_lines = Divider<uint32_t>(lines);
  const auto kernel =
      visit_unit(layout.size, [](auto tag) { return erase_slabs<typename decltype(tag)::type>; });
  const std::shared_ptr<const Kernel> other = std::move(otherwise);
  return named_kernel(kSlabs, [=](char* const* operands, const Context& context) {
    const char *const x = operands[EraseLayout::kX], *const out = operands[EraseLayout::kOut];
    if (x == out || misalignment(x, sizeof(uint4)) != misalignment(out, sizeof(uint4)))
      return other->run(operands, context);
    const DeviceScope scope(context.device);
    SlabArgs own = args;
    own.layout = layout.bound(operands), own.x = x;
    launch(kernel, grid, context.stream, own);
  });
}

}  // namespace pyops::cuda

// The remap kernel for a batch of small cells, such as the planes of a late convolution layer.
//
// A block brings a tile of whole cells into shared memory with 16-byte copies, rearranges it there
// a unit per lane, and writes it with 16-byte stores. A thread keeps to the same few places of a
// cell, so it looks their sources up once for all the tile's cells, of which there are at least
// two.

#include <algorithm>

#include "core/arithmetic.h"
#include "cuda/axis_map.cuh"
#include "cuda/remap_kernel.h"
#include "cuda/runtime.h"
#include "cuda/staging.cuh"

namespace pyops::cuda {
namespace {

// Threads are spread over a group of cells, and then step from group to group.
constexpr int kGroupUnits = kBlockThreads * kUnitsPerThread;

// The most positions, summed over a group's axes, whose offsets a block keeps in a table.
constexpr int kTableEntries = 768;

// A position that takes the fill value adds this, which no real offset comes near.
constexpr uint32_t kFillMark = 1 << 28;

// Sizes are in units, but for the last.
struct StagedArgs {
  uint4 fill;
  const char* in;  // the lowest address of the first cell's source
  char* out;
  int64_t cells;
  uint32_t tile_cells;  // a multiple of group_cells
  uint32_t group_cells;
  uint32_t in_stride;
  uint32_t in_span;  // of one cell
  uint32_t out_cell;
  uint32_t in_shared_bytes;
  AxisMaps<uint32_t, kFewAxes> maps;  // of a group
};

// Notes, axis after axis, the bytes that each position adds to a source's offset.
template <class Unit>
__device__ __forceinline__ void fill_table(const AxisMaps<uint32_t, kFewAxes>& maps,
                                           uint32_t* table) {
#pragma unroll 1
  for (int k = 0; k < maps.rank; ++k) {
    const AxisMap<uint32_t>& axis = maps.axes[k];
    for (uint32_t position = threadIdx.x; position < axis.length.divisor;
         position += kBlockThreads) {
      uint32_t index[1] = {position};
      uint32_t fill[1] = {0};
      axis.to_sources(index, fill);
      table[position] = fill[0] ? kFillMark : index[0] * axis.stride * uint32_t{sizeof(Unit)};
    }
    table += axis.length.divisor;
  }
}

// `in` and `out` count bytes from `shared`, which begins with the fill value.
template <class Unit>
__device__ __forceinline__ void rearrange(const StagedArgs& args, const uint32_t* table,
                                          char* shared, uint32_t in, uint32_t out, uint32_t cells) {
  constexpr int N = kUnitsPerThread;
  constexpr uint32_t kSize = sizeof(Unit);
  const uint32_t group = args.group_cells * args.out_cell;
  const uint32_t lane = threadIdx.x % kWarpThreads;
  for (uint32_t start = (threadIdx.x - lane) * N; start < group; start += kGroupUnits) {
    uint32_t rest[N];
    uint32_t from[N];
#pragma unroll
    for (int j = 0; j < N; ++j) {
      rest[j] = start + j * kWarpThreads + lane;
      from[j] = in + args.maps.origin * kSize;
    }
    const uint32_t* entries = table;
#pragma unroll 1
    for (int k = 0; k < args.maps.rank; ++k) {
      const Divider<uint32_t> length = args.maps.axes[k].length;
#pragma unroll
      for (int j = 0; j < N; ++j) from[j] += entries[length.split(rest[j])];
      entries += length.divisor;
    }
    uint32_t step[N];
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const bool fill = from[j] >= kFillMark / 2;
      step[j] = fill ? 0 : args.group_cells * args.in_stride * kSize;
      from[j] = fill ? 0 : from[j];
    }
    // In the last tile a group may run past the cells. It stays inside the shared memory.
    Unit* to = reinterpret_cast<Unit*>(shared + out) + start + lane;
#pragma unroll 1
    for (uint32_t cell = 0; cell < cells; cell += args.group_cells, to += group) {
      Unit units[N];
#pragma unroll
      for (int j = 0; j < N; ++j) {
        units[j] = *reinterpret_cast<const Unit*>(shared + from[j]);
        from[j] += step[j];
      }
#pragma unroll
      for (int j = 0; j < N; ++j) {
        if (rest[j] == 0) to[j * kWarpThreads] = units[j];  // else the place is past the group
      }
    }
  }
}

template <class Unit>
__global__ void __launch_bounds__(kBlockThreads)
    remap_staged(const __grid_constant__ StagedArgs args) {
  extern __shared__ uint4 tile[];
  __shared__ uint32_t table[kTableEntries];
  const int64_t first = int64_t{blockIdx.x} * args.tile_cells;
  const uint32_t cells =
      args.cells - first < args.tile_cells ? args.cells - first : args.tile_cells;
  const Unit* const in = reinterpret_cast<const Unit*>(args.in) + first * args.in_stride;
  Unit* const out = reinterpret_cast<Unit*>(args.out) + first * args.out_cell;
  char* const shared = reinterpret_cast<char*>(tile);
  const uint32_t in_at = sizeof args.fill + misalignment(in, kVectorBytes);
  const uint32_t out_at = sizeof args.fill + args.in_shared_bytes + misalignment(out, kVectorBytes);
  Unit* const in_copy = reinterpret_cast<Unit*>(shared + in_at);
  Unit* const out_copy = reinterpret_cast<Unit*>(shared + out_at);

  start_staging(in_copy, in, (cells - 1) * args.in_stride + args.in_span);
  if (threadIdx.x == 0) tile[0] = args.fill;
  fill_table<Unit>(args.maps, table);
  finish_staging();
  rearrange<Unit>(args, table, shared, in_at, out_at, cells);
  __syncthreads();
  for_run(
      out, cells * args.out_cell, [&](uint32_t k) { out[k] = out_copy[k]; },
      [&](uint32_t k) {
        *reinterpret_cast<uint4*>(out + k) = *reinterpret_cast<const uint4*>(out_copy + k);
      });
}

int64_t cell_entries(const RemapLayout& layout) {
  int64_t entries = 0;
  for (int k = 1; k < layout.rank(); ++k) entries += layout.axes[k].length();
  return entries;
}

class StagedKernel final : public RemapKernel {
 public:
  explicit StagedKernel(const RemapLayout& layout) : lowest_(layout.source_span(1).low) {
    const int64_t unit = layout.item;
    args_.cells = layout.axes[0].extent;
    args_.in_stride = layout.axes[0].in_stride / unit;
    args_.in_span = layout.source_span(1).size() / unit;
    args_.out_cell = layout.out_items(1);
    const int64_t cell_bytes = (std::max(args_.in_stride, args_.in_span) + args_.out_cell) * unit;
    const int64_t most_cells = kStagedTileBytes / cell_bytes;
    const int64_t free_entries = kTableEntries - cell_entries(layout);
    args_.group_cells =
        std::clamp<int64_t>(kGroupUnits / args_.out_cell, 1, std::min(most_cells, free_entries));
    args_.tile_cells = most_cells - most_cells % args_.group_cells;

    RemapLayout group = layout;
    group.axes[0].extent = args_.group_cells;
    args_.maps = AxisMaps<uint32_t, kFewAxes>(group, args_.group_cells == 1 ? 1 : 0);

    const auto room = [&](int64_t units) {
      return (divide_up(units * unit, kVectorBytes) + 1) * kVectorBytes;
    };
    args_.in_shared_bytes = room((args_.tile_cells - 1) * args_.in_stride + args_.in_span);
    grid_ = {divide_up(args_.cells, args_.tile_cells), kBlockThreads,
             kVectorBytes + args_.in_shared_bytes + room(args_.tile_cells * args_.out_cell)};
    kernel_ = visit_unit(unit, [](auto tag) { return remap_staged<typename decltype(tag)::type>; });
  }

  void launch(const char* in, const Fill& fill, char* out, void* stream) const override {
    StagedArgs args = args_;
    args.fill = *reinterpret_cast<const uint4*>(fill.bytes);
    args.in = in + lowest_;
    args.out = out;
    cuda::launch(kernel_, grid_, stream, args);
  }

 private:
  StagedArgs args_{};
  int64_t lowest_;
  Grid grid_{};
  void (*kernel_)(StagedArgs);
};

}  // namespace

RemapKernelPointer plan_staged(const RemapLayout& layout) {
  if (layout.rank() < 2 || layout.rank() > kFewAxes) return nullptr;
  const Axis& batch = layout.axes[0];
  const int64_t in_bytes = std::max(batch.in_stride, layout.source_span(1).size());
  // The whole span is read, so it must not be mostly gaps.
  const bool compact = in_bytes <= 2 * batch.out_stride;
  if (batch.padded() || batch.in_stride < 0 || !compact ||
      2 * (in_bytes + batch.out_stride) > kStagedTileBytes ||
      cell_entries(layout) >= kTableEntries) {
    return nullptr;
  }
  return std::make_unique<StagedKernel>(layout);
}

}  // namespace pyops::cuda

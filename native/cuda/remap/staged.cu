// The remap kernel for small cells, such as short rows or the planes of a late convolution layer. A
// cell is the block that some inner axes make up.
//
// A block brings the sources of a tile of cells into shared memory with 16-byte copies, rearranges
// them there a unit per lane, and writes them with 16-byte stores. A thread keeps to the same few
// places of a cell, so it finds their sources once for all its cells.

#include <algorithm>
#include <optional>

#include "core/arithmetic.h"
#include "cuda/remap/axis_map.cuh"
#include "cuda/remap/kernels.h"
#include "cuda/remap/tuning.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/staging.cuh"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "remap.staged"};

// A unit's source is at the sum of its cell's start, an address in shared memory, and its place's
// offset. Either is this if it takes the fill value, which has the lowest address.
constexpr int32_t kFillMark = -(1 << 28);

// Sizes are in units, unless they say bytes.
struct StagedArgs {
  uint4 fill;
  const char* in;  // the input's lowest address
  char* out;
  int64_t cells;
  int64_t in_bytes;
  uint32_t tile_cells;
  uint32_t group_cells;  // that the block's threads take at once
  uint32_t in_span;      // of one cell
  uint32_t out_cell;
  uint32_t in_stride;         // if the sources follow each other, and are copied as one run
  Divider<uint32_t> slot;     // otherwise the vectors that each is given
  Divider<uint32_t> team;     // the threads that share a cell
  uint32_t sources_at_bytes;  // after the fill value and the cells' starts
  uint32_t results_at_bytes;
  int repeats;  // many neighbouring cells have one source
  AxisMaps<uint32_t, kFewAxes> inner;
  AxisMaps<uint32_t, kFewAxes> outer;  // unless in_stride serves
};

__device__ __forceinline__ int32_t address_of(const void* shared) {
  return __cvta_generic_to_shared(shared);
}

template <class Unit>
__device__ __forceinline__ void stage_run(const StagedArgs& args, int64_t first, uint32_t cells,
                                          char* shared, int32_t* starts) {
  const Unit* const in = reinterpret_cast<const Unit*>(args.in) + first * args.in_stride;
  const uint32_t at = args.sources_at_bytes + misalignment(in, kLineBytes);
  start_staging(reinterpret_cast<Unit*>(shared + at), in,
                (cells - 1) * args.in_stride + args.in_span);
  for (uint32_t cell = threadIdx.x; cell < cells; cell += kBlockThreads) {
    starts[cell] = address_of(shared + at) + cell * args.in_stride * sizeof(Unit);
  }
}

// __pipeline_memcpy_async goes past the L1 cache, so that copies of one source queue for one slice
// of the L2.
__device__ __forceinline__ void copy_through_l1(uint4* to, const char* from) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16;" ::"r"(address_of(to)), "l"(from)
               : "memory");
#else
  *to = __ldg(reinterpret_cast<const uint4*>(from));
#endif
}

// Copies the aligned vectors around each cell's source to its slot.
template <class Unit>
__device__ __forceinline__ void stage_cells(const StagedArgs& args, uint32_t first, uint32_t cells,
                                            char* shared, int32_t* starts) {
  constexpr uint32_t kSize = sizeof(Unit);
  // The results' room is free until the sources have arrived.
  uint32_t* const offsets = reinterpret_cast<uint32_t*>(shared + args.results_at_bytes);
  const Unit* const in = reinterpret_cast<const Unit*>(args.in);
  for (uint32_t cell = threadIdx.x; cell < cells; cell += kBlockThreads) {
    uint32_t offset[1];
    args.outer.locate({first + cell}, offset);
    offsets[cell] = offset[0];
    const uint32_t slot = args.sources_at_bytes + cell * args.slot.divisor * kVectorBytes;
    starts[cell] = offset[0] == kNoSource<uint32_t>
                       ? kFillMark
                       : address_of(shared + slot + misalignment(in + offset[0], kVectorBytes));
  }
  __syncthreads();
  uint4* const slots = reinterpret_cast<uint4*>(shared + args.sources_at_bytes);
  for (uint32_t k = threadIdx.x; k < cells * args.slot.divisor; k += kBlockThreads) {
    uint32_t cell = k;
    const uint32_t part = args.slot.split(cell);
    const uint32_t offset = offsets[cell];
    const int32_t ahead = part * kVectorBytes - misalignment(in + offset, kVectorBytes);
    if ((offset == kNoSource<uint32_t>) | (ahead >= int32_t(args.in_span * kSize))) continue;
    const int64_t at = int64_t{offset} * kSize + ahead;
    if ((at >= 0) & (at + kVectorBytes <= args.in_bytes)) {
      if (args.repeats) {
        copy_through_l1(slots + k, args.in + at);
      } else {
        __pipeline_memcpy_async(slots + k, args.in + at, kVectorBytes);
      }
      continue;
    }
#pragma unroll 1
    for (uint32_t j = 0; j < kUnitsPerVector<Unit>; ++j) {
      const uint64_t byte = at + j * kSize;
      reinterpret_cast<Unit*>(slots + k)[j] =
          load_if(byte < args.in_bytes, reinterpret_cast<const Unit*>(args.in + byte));
    }
  }
  __pipeline_commit();
}

template <class Unit>
__device__ __forceinline__ void rearrange(const StagedArgs& args, const char* shared,
                                          const int32_t* starts, Unit* results, uint32_t cells) {
  constexpr int N = kUnitsPerThread;
  const uint32_t team = args.team.divisor;
  for (uint32_t k = threadIdx.x; k < args.group_cells * team; k += kBlockThreads) {
    uint32_t cell = k;
    const uint32_t member = args.team.split(cell);
    uint32_t place[N];
    uint32_t offset[N];
    int32_t from[N];
    // A thread with fewer places moves its first again. Neighbouring cells take theirs in different
    // orders, or rows of about 128 bytes would meet in the same banks.
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const uint32_t own = member + (j + cell) % N * team;
      place[j] = own < args.out_cell ? own : member;
    }
    args.inner.locate(place, offset);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      from[j] = offset[j] == kNoSource<uint32_t> ? kFillMark : int32_t(offset[j] * sizeof(Unit));
    }
    Unit* to = results + cell * args.out_cell;
#pragma unroll 4
    for (; cell < cells; cell += args.group_cells, to += args.group_cells * args.out_cell) {
      const int32_t start = starts[cell];
      Unit units[N];
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const uint32_t source = max(start + from[j], address_of(shared));
        units[j] = *static_cast<const Unit*>(__cvta_shared_to_generic(source));
      }
#pragma unroll
      for (int j = 0; j < N; ++j) to[place[j]] = units[j];
    }
  }
}

template <class Unit>
__global__ void __launch_bounds__(kBlockThreads)
    remap_staged(const __grid_constant__ StagedArgs args) {
  extern __shared__ __align__(kLineBytes) uint4 tile[];
  char* const shared = reinterpret_cast<char*>(tile);
  int32_t* const starts = reinterpret_cast<int32_t*>(tile + 1);
  const int64_t first = int64_t{blockIdx.x} * args.tile_cells;
  const uint32_t cells =
      args.cells - first < args.tile_cells ? args.cells - first : args.tile_cells;
  Unit* const out = reinterpret_cast<Unit*>(args.out) + first * args.out_cell;
  Unit* const results =
      reinterpret_cast<Unit*>(shared + args.results_at_bytes + misalignment(out, kVectorBytes));

  if (args.outer.rank == 0) {
    stage_run<Unit>(args, first, cells, shared, starts);
  } else {
    stage_cells<Unit>(args, first, cells, shared, starts);
  }
  if (threadIdx.x == 0) tile[0] = args.fill;
  finish_staging();
  rearrange(args, shared, starts, results, cells);
  __syncthreads();
  for_run(
      out, cells * args.out_cell, [&](uint32_t k) { out[k] = results[k]; },
      [&](uint32_t k) {
        *reinterpret_cast<uint4*>(out + k) = *reinterpret_cast<const uint4*>(results + k);
      });
}

// The tiles for cells that begin at some axis.
struct Tiling {
  int first_axis;
  bool is_one_run;
  int64_t source_bytes;  // the room for a cell's
  int64_t tile_cells;
  int64_t team;
  int64_t group_cells;
  double cost;  // instructions per unit
};

std::optional<Tiling> tiling_from(const RemapLayout& layout, int first_axis) {
  const Axis& batch = layout.axes[0];
  const int64_t units = layout.out_items(first_axis);
  const int64_t out_bytes = units * layout.item;
  const int64_t span = layout.source_span(first_axis).size();
  // The whole span is read, so it must not be mostly gaps.
  if (span == 0 || span > 2 * out_bytes || out_bytes > kStagedTileBytes) return {};
  Tiling tiling{};
  tiling.first_axis = first_axis;
  tiling.is_one_run = first_axis == 1 && !batch.padded() && batch.in_stride >= 0 &&
                      batch.in_stride <= 2 * out_bytes;
  if (!tiling.is_one_run && (out_bytes < kVectorBytes || !fits_32_bits(layout))) return {};
  tiling.source_bytes = tiling.is_one_run
                            ? std::max(batch.in_stride, span)
                            : rounded_up(span + kVectorBytes - layout.item, kVectorBytes);
  const int64_t most_cells =
      kStagedTileBytes / (tiling.source_bytes + out_bytes + int64_t{sizeof(int32_t)});
  if (most_cells < 2) return {};
  tiling.team = divide_up(units, kUnitsPerThread);
  tiling.group_cells = std::clamp<int64_t>(kBlockThreads / tiling.team, 1, most_cells);
  const int64_t rounds = most_cells / tiling.group_cells;
  tiling.tile_cells = rounds * tiling.group_cells;
  const double per_place = kStagedMoveCost + kAxisCost * (layout.rank() - first_axis) / rounds;
  const double per_cell =
      tiling.is_one_run ? 0 : kAxisCost * (first_axis + 1 + 2 * tiling.source_bytes / kVectorBytes);
  tiling.cost = (per_place * tiling.team * kUnitsPerThread + per_cell) / units;
  return tiling;
}

class StagedKernel final : public RemapKernel {
 public:
  StagedKernel(const RemapLayout& layout, const Tiling& tiling)
      : lowest_(layout.source_span().low) {
    const int64_t unit = layout.item;
    args_.in_bytes = layout.source_span().size();
    args_.out_cell = layout.out_items(tiling.first_axis);
    args_.cells = layout.out_items() / args_.out_cell;
    args_.tile_cells = tiling.tile_cells;
    args_.group_cells = tiling.group_cells;
    args_.in_span = layout.source_span(tiling.first_axis).size() / unit;
    args_.team = Divider<uint32_t>(tiling.team);
    args_.inner = AxisMaps<uint32_t, kFewAxes>(layout, tiling.first_axis);
    if (tiling.is_one_run) {
      args_.in_stride = layout.axes[0].in_stride / unit;
    } else {
      RemapLayout outer = layout;
      outer.axes.resize(tiling.first_axis);
      args_.outer = AxisMaps<uint32_t, kFewAxes>(outer);
      args_.slot = Divider<uint32_t>(tiling.source_bytes / kVectorBytes);
      const Axis& line = outer.axes.back();
      args_.repeats =
          line.mode == Mode::edge && std::max(line.before, line.after) >= kLeastCachedRepeats;
    }
    const auto room = [&](int64_t cell_bytes) {
      return rounded_up(tiling.tile_cells * cell_bytes, kLineBytes) + kLineBytes;
    };
    args_.sources_at_bytes = room(sizeof(int32_t));
    args_.results_at_bytes = args_.sources_at_bytes + room(tiling.source_bytes);
    grid_ = {divide_up(args_.cells, tiling.tile_cells), kBlockThreads,
             args_.results_at_bytes + room(args_.out_cell * unit)};
    kernel_ = visit_unit(unit, [](auto tag) { return remap_staged<typename decltype(tag)::type>; });
  }

  void launch(const char* in, const Fill& fill, char* out, void* stream) const override {
    StagedArgs args = args_;
    args.fill = *reinterpret_cast<const uint4*>(fill.bytes);
    args.in = in + lowest_;
    args.out = out;
    cuda::launch(kernel_, grid_, stream, args);
  }

  const KernelName& name() const override { return kName; }

 private:
  StagedArgs args_{};
  int64_t lowest_;
  Grid grid_{};
  void (*kernel_)(StagedArgs);
};

}  // namespace

RemapKernelPointer plan_staged(const RemapLayout& layout) {
  if (layout.rank() > kFewAxes) return nullptr;
  std::optional<Tiling> best;
  for (int axis = 1; axis < layout.rank(); ++axis) {
    const std::optional<Tiling> tiling = tiling_from(layout, axis);
    if (tiling && (!best || tiling->cost < best->cost)) best = tiling;
  }
  if (!best) return nullptr;
  return std::make_unique<StagedKernel>(layout, *best);
}

}  // namespace pyops::cuda

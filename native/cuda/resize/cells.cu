// resize a cell at a time, for any dtypes, alignment, rank and ratio.
//
// A block owns some neighbouring cells of one result, and a team of its threads owns one of them.
// The team shares the cell's taps, whose weights it works out as it goes, and sums in doubles.

#include <algorithm>

#include "core/divider.h"
#include "cuda/crop/groups.h"
#include "cuda/resize/kernels.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {
namespace {

struct CellArgs {
  ResizeCall call;
  WeightTables tables;
  Groups groups;  // the windows of each source; without lists, a block looks at every window
  bool is_after_tiles;
  int32_t rank;
  int32_t along;  // the first resized axis
  int32_t team_bits;
  int64_t cells;  // of one result
  uint32_t blocks_per_result;
  CropAxis axes[CropLayout::kMostAxes];
  Divider<uint64_t> counts[CropLayout::kMostAxes];
};

__device__ double read_number(const char* cell, DType dtype) {
  if (dtype.swapped || misalignment(cell, dtype.size) != 0) return read_real(cell, dtype);
  double value;
  visit_real(dtype, [&](auto tag) {
    value = to_double(*reinterpret_cast<const typename decltype(tag)::type*>(cell));
  });
  return value;
}

__device__ __noinline__ Stretch stretch_of(const ResizeCall& call, const CropAxis& axis,
                                           int64_t window) {
  return call.stretch(axis, window);
}

// What one window gives to one cell.
struct Cell {
  const CellArgs& args;
  int64_t window;
  uint64_t number;

  const char* origin;  // the input, on the axes that are not resized
  const char* std;     // likewise, for a gradient
  Stretch line;        // the first resized axis
  Taps taps;
  int64_t column;
  int64_t rows = 1;  // the taps on all other axes
  bool is_outside = false;

  __device__ Cell(const CellArgs& own_args, int64_t own_window, uint64_t own_number)
      : args(own_args), window(own_window), number(own_number) {
    const ResizeCall& call = args.call;
    origin = call.input_of(window);
    std = call.std.cells(window);
    for (int k = 0; k < args.rank; ++k) {
      const CropAxis& axis = args.axes[k];
      const int64_t place = args.counts[k].split(own_number);
      if (!axis.cropped()) {
        origin += place * call.input_stride(axis, window), std += place * axis.std_stride;
        continue;
      }
      const Stretch stretch = stretch_of(call, axis, window);
      const Taps own = stretch.taps_of(place);
      is_outside |= own.is_outside;
      if (call.moves) origin += own.first * call.input_stride(axis, window);
      k == args.along ? void((line = stretch, taps = own, column = place))
                      : void(rows *= own.count());
    }
  }

  // Moves both pointers to one of the rows, and returns its weight.
  __device__ double enter(int64_t row, const char*& cells, const char*& own_std) const {
    double weight = 1;
    uint64_t rest = number;
    for (int k = 0; k < args.rank; ++k) {
      const CropAxis& axis = args.axes[k];
      const int64_t place = args.counts[k].split(rest);
      if (!axis.cropped() || k == args.along) continue;
      const Stretch stretch = stretch_of(args.call, axis, window);
      const Taps own = stretch.taps_of(place);
      const int64_t tap = own.first + row % own.count();
      row /= own.count();
      weight *= stretch.weight(own, place, tap);
      cells += tap * args.call.input_stride(axis, window), own_std += tap * axis.std_stride;
    }
    return weight;
  }

  // This thread's part of the sum.
  __device__ double sum() const {
    const ResizeCall& call = args.call;
    const int team = 1 << args.team_bits, member = threadIdx.x & (team - 1);
    int across = team;
    while (across > 1 && across >= 2 * taps.count()) across /= 2;
    const int64_t stride = call.input_stride(args.axes[args.along], window);
    const bool divides = call.gradient && call.normalises;
    double total = 0;
    for (int64_t row = member / across; row < rows && taps.count() > 0; row += team / across) {
      const char *cells = origin, *own_std = std;
      const double weight = enter(row, cells, own_std);
      for (int64_t tap = taps.first + member % across; tap < taps.end; tap += across) {
        double term = read_number(cells + tap * stride, call.input_dtype());
        if (divides)
          term /= call.std.real<double>(own_std + tap * args.axes[args.along].std_stride);
        total += weight * line.weight(taps, column, tap) * term;
      }
    }
    return total;
  }
};

// Whether a window may reach the cells `first` to `last` of a source.
__device__ bool may_reach(const CellArgs& args, int64_t window, uint64_t first, uint64_t last) {
  for (int k = 0; k < args.rank; ++k) {
    const int64_t low = args.counts[k].split(first), high = args.counts[k].split(last);
    if (!args.axes[k].cropped() || first != last) continue;
    const Run own = stretch_of(args.call, args.axes[k], window).footprint();
    if (own.end <= low || own.first > high) return false;
  }
  return true;
}

// Each thread looks at one window, and then all add those that may reach the block, in their order.
__device__ double sum_of_windows(const CellArgs& args, int64_t source, int64_t cell, int64_t first,
                                 int64_t last) {
  constexpr int kWarps = kBlockThreads / kWarpThreads;
  __shared__ uint32_t found[kWarps];
  const Groups& groups = args.groups;
  const auto window_at = [&](int64_t k) { return groups.starts ? groups.lists.members[k] : k; };
  const int64_t end = groups.starts ? groups.starts[source + 1] : args.call.window_count;
  double sum = 0;
  for (int64_t base = groups.starts ? groups.starts[source] : 0; base < end;
       base += kBlockThreads) {
    const int64_t own = base + threadIdx.x;
    const bool reaches = own < end && args.call.source_of(window_at(own)) == source &&
                         may_reach(args, window_at(own), first, last);
    const uint32_t bits = __ballot_sync(kWholeWarp, reaches);
    if (threadIdx.x % kWarpThreads == 0) found[threadIdx.x / kWarpThreads] = bits;
    if (!__syncthreads_or(reaches)) continue;
    for (int warp = 0; warp < kWarps; ++warp) {
      for (uint32_t rest = found[warp]; rest != 0; rest &= rest - 1) {
        sum += Cell(args, window_at(base + warp * kWarpThreads + __ffs(rest) - 1), cell).sum();
      }
    }
    __syncthreads();
  }
  return sum;
}

__device__ void store(const CellArgs& args, int64_t result, uint64_t cell, double sum,
                      const char* moved, bool is_outside) {
  const ResizeCall& call = args.call;
  if (call.gradient) {
    char* to = call.result_at(result);
    for (int k = 0; k < args.rank; ++k)
      to += args.counts[k].split(cell) * args.axes[k].source_stride;
    return call.write_rounded(to, sum, call.source_dtype);
  }
  CropPlace place(call, result);
  for (int k = 0; k < args.rank; ++k) place.move(args.axes[k], args.counts[k].split(cell));
  if (!call.moves) return call.finish(place, sum, is_outside);
  Conversion(call.source_dtype, call.window_dtype)(place.out, is_outside ? place.constant : moved);
}

__global__ void __launch_bounds__(kBlockThreads, 2)
    resize_cells(const __grid_constant__ CellArgs args) {
  const ResizeCall& call = args.call;
  const int64_t result = blockIdx.x / args.blocks_per_result;
  if (args.is_after_tiles && args.tables.holds(result)) return;
  const int64_t teams = kBlockThreads >> args.team_bits;
  for (int64_t first = blockIdx.x % args.blocks_per_result * teams; first < args.cells;
       first += args.blocks_per_result * teams) {
    const int64_t last = lesser(first + teams, args.cells) - 1;
    const int64_t own = first + (threadIdx.x >> args.team_bits), cell = lesser(own, last);
    double sum = 0;
    const char* moved = nullptr;
    bool is_outside = false;
    if (call.shares_sources()) {
      sum = sum_of_windows(args, result, cell, first, last);
    } else {
      const Cell alone(args, result, cell);
      moved = alone.origin, is_outside = alone.is_outside;
      if (!call.moves) sum = alone.sum();
    }
    for (int half = 1; half < 1 << args.team_bits; half *= 2) {
      sum += __shfl_xor_sync(kWholeWarp, sum, half);
    }
    if (own == cell && threadIdx.x % (1 << args.team_bits) == 0) {
      store(args, result, cell, sum, moved, is_outside);
    }
  }
}

}  // namespace

ResizeWay plan_cells(const ResizeLayout& layout, std::optional<WeightTables> tables) {
  CellArgs args{};
  const ResizeCall shapes = layout.call();
  args.is_after_tiles = tables.has_value();
  if (tables) args.tables = *tables;
  args.rank = layout.crop.rank();
  args.cells = layout.crop.result_cells();
  double taps = 1;
  for (int k = args.rank - 1; k >= 0; --k) {
    const CropAxis& axis = args.axes[k] = layout.crop.axes[k];
    args.counts[k] = Divider<uint64_t>(shapes.result_cells(axis));
    if (axis.cropped()) args.along = k, taps *= layout.usual_taps(axis);
  }
  while (args.team_bits < 5 && (2 << args.team_bits) * kTapsPerThread <= taps) ++args.team_bits;

  // After the tiles, the blocks seldom have anything to do.
  const int64_t results = shapes.result_count();
  const int64_t most = divide_up(tables ? kBlocksToFillDevice / 8 : INT32_MAX / 2, results);
  args.blocks_per_result = std::min(divide_up(args.cells, kBlockThreads >> args.team_bits), most);

  // Windows may have any size, so a source is not cut into buckets.
  WindowGrid grid;
  grid.buckets = results;
  const bool groups =
      shapes.gradient && needs_groups(shapes) && results > 1 && shapes.window_count > kBlockThreads;
  const auto run = [=](const ResizeCall& call, const Context& context) {
    CellArgs bound = args;
    bound.call = call;
    bound.tables.data = static_cast<char*>(context.scratch);
    if (groups) bound.groups = grouped_windows(call, grid, context);
    launch(resize_cells, {results * args.blocks_per_result, kBlockThreads}, context.stream, bound);
  };
  return {run, groups ? Groups::scratch_size(shapes.window_count, results) : 0};
}

}  // namespace pyops::cuda

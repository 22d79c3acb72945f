// stitch. A thread owns a few cells of the result that differ only along one stitched axis, the
// walk, and along one other, the planes. It looks at the tiles in the buckets near them, and adds
// what each gives in a fixed order.
//
// Where few tiles go into a large array that keeps its values, the threads cover the tiles instead,
// and a cell belongs to the first tile that reaches it.

#include <algorithm>

#include "common/crop/grid.h"
#include "core/divider.h"
#include "cuda/crop/groups.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/units.cuh"
#include "cuda/stitch/stitch.h"

namespace pyops::cuda {
namespace {

const KernelName kByCell{Device::cuda, "stitch.by_cell"};
const KernelName kByTile{Device::cuda, "stitch.by_tile"};

constexpr int kRows = 8;         // the cells of a thread in each of its planes
constexpr int kPlaneBytes = 16;  // of the sums of one cell in all of those planes
constexpr int kStitched = StitchLayout::kMostStitched;

struct StitchArgs {
  CropCall call;
  WindowGrid grid;
  Groups groups;  // without lists, a thread looks at every tile
  Reduction reduction;
  bool has_weight, by_tile;
  uint64_t threads;
  CropAxis stitched[kStitched];  // the first is the walk
  int32_t stitched_count;
  int32_t cut_axes[WindowGrid::kMostCuts];  // among those

  // A thread's number counts the axes, and then the sources or the tiles. The walk has two digits:
  // a phase, and a band of kRows cells that are `spacing` apart.
  struct Digit {
    Divider<uint64_t> count;
    int64_t unit;                                       // in cells
    int32_t stitched;                                   // or -1
    int64_t result_stride, tile_stride, weight_stride;  // of an axis that is not stitched
  } digits[StitchLayout::kMostAxes + 1];
  int32_t digit_count, spacing_bits;

  // A thread's planes are a digit's count apart, and share their tiles and weights.
  int32_t plane_digit;
  int64_t planes, plane_spacing, plane_result_step, plane_tile_step;
};

template <class T, int kPlanes>
class Stitcher {
  using Sum = Computed<T>;

 public:
  __device__ __forceinline__ Stitcher(const StitchArgs& args, uint64_t thread) : args_(args) {
    const CropCall& call = args.call;
    result_ = call.source, tiles_ = call.windows, weights_ = call.std.data;
    for (int d = 0; d < args.digit_count; ++d) {
      const StitchArgs::Digit& digit = args.digits[d];
      const int64_t own = digit.count.split(thread) * digit.unit;
      result_ += own * digit.result_stride, tiles_ += own * digit.tile_stride,
          weights_ += own * digit.weight_stride;
      for_stitched([&](int k) { cell_[k] += k == digit.stitched ? own : 0; });
      if (kPlanes > 1 && d == args.plane_digit) {
        for (int p = 1; p < kPlanes; ++p) planes_ += own + p * args.plane_spacing < args.planes;
      }
    }
    source_ = thread, owner_ = -1;
    if (args.by_tile) {
      source_ = call.source_of(thread), owner_ = thread;
      own_rows_ = rows_within(cell_[0], args.stitched[0].length);
      for_stitched([&](int k) { cell_[k] += tile_start(call, args.stitched[k], owner_); });
    }
    own_rows_ &= rows_within(cell_[0], args.stitched[0].extent);
    for_stitched([&](int k) {
      if (k > 0 && uint64_t(cell_[k]) >= args.stitched[k].extent) own_rows_ = 0;
      result_ += cell_[k] * args.stitched[k].source_stride;
    });
    result_ += source_ * call.source_step;
  }

  __device__ __forceinline__ void make() {
    if (own_rows_ == 0) return;
    const CropCall& call = args_.call;
    const Groups& groups = args_.groups;
    const auto cells_of = [&](int cut) {
      WindowGrid::Range range{};
      for_stitched([&](int k) {
        if (k != args_.cut_axes[cut]) return;
        const int64_t last = cell_[k] + (k == 0 ? int64_t{kRows - 1} << args_.spacing_bits : 0);
        range = {max(cell_[k], int64_t{0}), min(last, args_.stitched[k].extent - 1)};
      });
      return range;
    };
    args_.grid.template for_each_bucket<uint32_t>(source_, cells_of, [&](uint32_t bucket) {
      uint32_t at = call.one_to_one() ? source_ : 0,
               end = call.one_to_one() ? at + 1 : call.window_count;
      if (groups.starts)
        at = __ldg(groups.starts + bucket), end = __ldg(groups.starts + bucket + 1);
#pragma unroll 1
      for (; at < end; ++at) add(groups.starts ? __ldg(groups.lists.members + at) : at);
    });
    store();
  }

 private:
  template <class Visit>
  __device__ __forceinline__ void for_stitched(Visit visit) const {
#pragma unroll
    for (int k = 0; k < kStitched; ++k) {
      if (k == 0 || k < args_.stitched_count) visit(k);
    }
  }

  // A bit for each of the thread's cells that is inside an extent, if the first is at `first`.
  __device__ __forceinline__ uint32_t rows_within(int64_t first, int64_t extent) const {
    const auto before = [&](int64_t place) {
      const int64_t rows = ((place - first - 1) >> args_.spacing_bits) + 1;
      return (1u << (rows < 0 ? 0 : rows > kRows ? kRows : int(rows))) - 1;
    };
    return before(extent) & ~before(0);
  }

  __device__ __forceinline__ void add(int32_t tile) {
    const CropCall& call = args_.call;
    const char *cells = tiles_ + tile * call.window_step,
               *weights = weights_ + tile * call.std.window_step;
    uint32_t rows = (1u << kRows) - 1;
    for_stitched([&](int k) {
      const CropAxis& axis = args_.stitched[k];
      const int64_t place = cell_[k] - tile_start(call, axis, tile);
      rows &= k == 0 ? rows_within(place, axis.length) : uint64_t(place) < axis.length ? rows : 0;
      cells += place * axis.window_stride, weights += place * axis.std_stride;
    });
    if (rows == 0 ||
        (args_.grid.source_bits > 0 || !args_.groups.starts ? call.source_of(tile) != source_
                                                            : false))
      return;
    if (tile < owner_) own_rows_ &= ~rows;

    const int64_t step = args_.stitched[0].window_stride * (1 << args_.spacing_bits);
    const int64_t weight_step = args_.stitched[0].std_stride * (1 << args_.spacing_bits);
    T terms[kPlanes][kRows];
    Sum factors[kRows];
#pragma unroll
    for (int p = 0; p < kPlanes; ++p, cells += args_.plane_tile_step) {
      const uint32_t wanted = p < planes_ ? rows : 0;
#pragma unroll
      for (int j = 0; j < kRows; ++j)
        terms[p][j] = load_number_if<T>(wanted >> j & 1, cells + j * step);
    }
#pragma unroll
    for (int j = 0; j < kRows; ++j, weights += weight_step) {
      factors[j] =
          args_.has_weight ? load_number_if<Sum>(rows >> j & 1, weights) : Sum(rows >> j & 1);
    }
    reached_ |= rows;
#pragma unroll
    for (int j = 0; j < kRows; ++j) {
      const bool is_latest = rows >> j & 1 && tile >= totals_[j];
#pragma unroll
      for (int p = 0; p < kPlanes; ++p) {
        Sum& sum = sums_[p][j];
        if constexpr (!std::is_integral_v<T>) {
          sum += factors[j] * number_cast<Sum>(terms[p][j]);
        } else {
          sum = args_.reduction.how != Reduce::last ? sum + terms[p][j]
                : is_latest                         ? terms[p][j]
                                                    : sum;
        }
      }
      if constexpr (!std::is_integral_v<T>)
        totals_[j] += factors[j];
      else if (is_latest)
        totals_[j] = tile;
    }
  }

  __device__ __forceinline__ void store() const {
    const Reduction reduction = args_.reduction;
    char* to = result_;
#pragma unroll
    for (int j = 0; j < kRows;
         ++j, to += args_.stitched[0].source_stride * (1 << args_.spacing_bits)) {
      const bool is_reached = reduction.how == Reduce::mean ? totals_[j] != 0 : reached_ >> j & 1;
      if (!(own_rows_ >> j & 1) || (!is_reached && reduction.keeps)) continue;
#pragma unroll
      for (int p = 0; p < kPlanes; ++p) {
        T* const cell = reinterpret_cast<T*>(to + p * args_.plane_result_step);
        if (p < planes_)
          *cell = stitched<T>(reduction, is_reached ? sums_[p][j] : 0, is_reached ? totals_[j] : 1,
                              cell);
      }
    }
  }

  const StitchArgs& args_;
  char* result_;
  const char *tiles_, *weights_;
  int64_t cell_[kStitched] = {}, source_;
  int32_t owner_, planes_ = 1;
  uint32_t own_rows_ = (1u << kRows) - 1, reached_ = 0;
  Sum sums_[kPlanes][kRows] = {};
  // Of the weights; or for integers the latest tiles.
  std::conditional_t<std::is_integral_v<T>, int32_t, Sum> totals_[kRows] = {};
};

template <class T, int kPlanes>
__global__ void __launch_bounds__(kBlockThreads / 2, sizeof(T) == 8 || kPlanes > 1 ? 4 : 7)
    stitch_cells(const __grid_constant__ StitchArgs args) {
  const uint64_t thread = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (thread < args.threads) Stitcher<T, kPlanes>(args, thread).make();
}

// The first stitched axis that leaves a warp neighbouring cells, or else the longest.
int find_walk(const std::vector<CropAxis>& axes) {
  int longest = -1;
  int64_t inner_cells = 1;
  for (int k = 0; k < static_cast<int>(axes.size()); inner_cells *= axes[k++].extent) {
    if (!axes[k].cropped()) continue;
    if (inner_cells >= kWarpThreads / 2 && axes[k].extent >= kRows) return k;
    if (longest < 0 || axes[k].extent > axes[longest].extent) longest = k;
  }
  return longest;
}

}  // namespace

KernelPointer plan_stitch(const StitchLayout& layout) {
  const CropLayout& crop = layout.crop;
  const CropCall& call = crop.call;
  if (call.window_count > INT32_MAX)
    fail(Status::unsupported, "a GPU stitches at most ", INT32_MAX, " tiles");
  const bool groups = needs_groups(call);
  StitchArgs args{};
  if (groups) args.grid = WindowGrid(crop);
  args.reduction = layout.reduction, args.has_weight = layout.has_weight;
  double covered = double(call.window_count) / call.source_count;
  for (const CropAxis& axis : crop.axes) covered *= double(axis.length) / axis.extent;
  args.by_tile = layout.reduction.keeps && covered < 1;

  const int walk = find_walk(crop.axes);
  const int most_planes = kPlaneBytes / std::max<int>(call.source_dtype.size, 4);
  int plane_axis = -1;
  for (int k = 0; k < crop.rank(); ++k) {
    const CropAxis& axis = crop.axes[k];
    if (axis.cropped() || axis.std_stride != 0 || axis.extent <= std::max<int64_t>(args.planes, 1))
      continue;
    plane_axis = k, args.planes = axis.extent,
    args.plane_spacing = divide_up(axis.extent, most_planes);
    args.plane_result_step = args.plane_spacing * axis.source_stride;
    args.plane_tile_step = args.plane_spacing * axis.window_stride;
  }
  args.threads = 1, args.stitched_count = 1;
  const auto add_digit = [&](int64_t count, int64_t unit, int stitched, const CropAxis& plain) {
    args.digits[args.digit_count++] = {
        Divider<uint64_t>(count), unit, stitched, plain.source_stride, plain.window_stride,
        plain.std_stride};
    args.threads *= count;
  };
  for (int k = 0; k < crop.rank(); ++k) {
    const CropAxis& axis = crop.axes[k];
    const int64_t cells = std::max<int64_t>(args.by_tile ? axis.length : axis.extent, 1);
    const int own = !axis.cropped() ? -1 : k == walk ? 0 : args.stitched_count++;
    if (own >= 0) args.stitched[own] = axis;
    for (int cut = 0; cut < WindowGrid::kMostCuts; ++cut) {
      if (args.grid.cuts[cut].place == k) args.cut_axes[cut] = own;
    }
    if (k != walk) {
      if (k == plane_axis) args.plane_digit = args.digit_count;
      add_digit(k == plane_axis ? args.plane_spacing : cells, 1, own, own < 0 ? axis : CropAxis{});
      continue;
    }
    while ((args.threads << args.spacing_bits) < kWarpThreads / 2 &&
           (int64_t{kRows} << args.spacing_bits) < cells)
      ++args.spacing_bits;
    add_digit(1 << args.spacing_bits, 1, 0, {});
    add_digit(divide_up(cells, kRows << args.spacing_bits), kRows << args.spacing_bits, 0, {});
  }
  args.threads *= args.by_tile ? call.window_count : call.source_count;

  const auto kernel = visit_summed(call.source_dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    return plane_axis < 0 ? stitch_cells<T, 1>
                          : stitch_cells<T, kPlaneBytes / std::max<int>(sizeof(T), 4)>;
  });
  const auto run = [=](char* const* operands, const Context& context) {
    const DeviceScope scope(context.device);
    StitchArgs own = args;
    own.call = layout.bound(operands);
    if (groups) own.groups = grouped_windows(own.call, own.grid, context);
    if (own.threads > 0)
      launch(kernel, {divide_up(own.threads, kBlockThreads / 2), kBlockThreads / 2}, context.stream,
             own);
  };
  return named_kernel(args.by_tile ? kByTile : kByCell, run,
                      groups ? Groups::scratch_size(call.window_count, args.grid.buckets) : 0);
}

}  // namespace pyops::cuda

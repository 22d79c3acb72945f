// stitch. A warp owns a small box of the result, and a thread a few of its cells that differ only
// along one stitched axis, the walk, and along one other, the planes.
//
// The lanes each look at one tile from the buckets near the box, and list those that reach it. Then
// each thread adds, in the list's order, those that reach its own cells.
//
// Where few tiles go into a large array that keeps its values, the boxes cover the tiles instead,
// and a cell belongs to the first tile that reaches it.

#include "cuda/runtime/runtime.h"
#include "cuda/runtime/units.cuh"
#include "cuda/stitch/boxes.h"

namespace pyops::cuda {
namespace {

constexpr int kWarps = 4;  // of a block

// A tile that reaches a box.
struct alignas(16) Found {
  struct {
    int32_t first, end;  // of the box's cells that it reaches
  } runs[kStitched];
  int64_t offset, weight_offset;  // of the box's first cell
  int32_t tile;
};

template <class T, int kPlanes>
class Stitcher {
  using Sum = Computed<T>;
  static constexpr int kRows = rows_for(kPlanes, sizeof(T));

 public:
  __device__ __forceinline__ Stitcher(const StitchArgs& args, uint64_t box, Found* found)
      : args_(args), found_(found) {
    const CropCall& call = args.call;
    result_ = call.source, tiles_ = call.windows, weights_ = call.std.data;
    bool is_used = lane() < args.lanes;
    for_stitched([&](int k) {
      const Spread& own = args.stitched[k];
      origin_[k] = own.boxes.split(box) * own.box_cells, place_[k] = own.place_of(lane());
      move(own.axis, place_[k]);
    });
    for (int k = 0; k < args.plain_count; ++k) {
      const Spread& own = args.plain[k];
      const int64_t cell = own.boxes.split(box) * own.box_cells + own.place_of(lane());
      is_used &= cell < own.cells;
      move(own.axis, cell);
      for (int p = 1; p < kPlanes && k == args.plane_axis; ++p)
        planes_ += cell + p * own.cells < own.axis.extent;
    }
    source_ = args.by_tile ? call.source_of(box) : box, owner_ = args.by_tile ? int32_t(box) : -1;
    result_ += source_ * call.source_step;
    Found inside;
    for_stitched([&](int k) {
      const Spread& own = args.stitched[k];
      const int64_t end = own.cells - origin_[k];
      if (args.by_tile) origin_[k] += tile_start(call, own.axis, owner_);
      inside.runs[k] = {in_box(k, -origin_[k]), in_box(k, min(end, own.axis.extent - origin_[k]))};
      result_ += origin_[k] * own.axis.source_stride;
    });
    own_rows_ = is_used ? rows_within(inside) : 0;
  }

  __device__ __forceinline__ void make() {
    if (!__any_sync(kWholeWarp, own_rows_ != 0)) return;
    const CropCall& call = args_.call;
    const Groups& groups = args_.groups;
    const auto cells_of = [&](int cut) {
      WindowGrid::Range range{};
      for_stitched([&](int k) {
        const Spread& own = args_.stitched[k];
        if (k != args_.cut_axes[cut]) return;
        range = {max(origin_[k], int64_t{0}), min(origin_[k] + own.box_cells, own.axis.extent) - 1};
      });
      return range;
    };
    const WindowGrid::Cut& row = args_.grid.cuts[0];
    const auto near = row.count == 1 ? WindowGrid::Range{0, 0} : row.buckets_near(cells_of(0));
    const uint32_t first = near.first, end = near.last + 1;
    args_.grid.template for_each_bucket<uint32_t, true>(source_, cells_of, [&](uint32_t bucket) {
      uint32_t at = call.one_to_one() ? source_ : 0,
               stop = call.one_to_one() ? at + 1 : call.window_count;
      if (groups.starts)
        at = __ldg(groups.starts + bucket + first), stop = __ldg(groups.starts + bucket + end);
#pragma unroll 1
      for (; at < stop; at += kWarpThreads) add_listed(list(at + lane(), stop));
    });
    store();
  }

 private:
  static __device__ __forceinline__ uint32_t lane() { return threadIdx.x % kWarpThreads; }

  template <class Visit>
  __device__ __forceinline__ void for_stitched(Visit visit) const {
#pragma unroll
    for (int k = 0; k < kStitched; ++k) {
      if (k > 0 && k >= args_.stitched_count) break;
      visit(k);
    }
  }

  __device__ __forceinline__ void move(const CropAxis& axis, int64_t cells) {
    result_ += cells * axis.source_stride, tiles_ += cells * axis.window_stride;
    weights_ += cells * axis.std_stride;
  }

  __device__ __forceinline__ int32_t in_box(int k, int64_t place) const {
    return max(min(place, int64_t{args_.stitched[k].box_cells}), int64_t{0});
  }

  // A bit for each of the thread's cells that is within the runs.
  __device__ __forceinline__ uint32_t rows_within(const Found& found) const {
    const auto before = [&](int place) {
      return (1u << (((place - place_[0] - 1) >> args_.spacing_bits) + 1)) - 1;
    };
    uint32_t rows = before(found.runs[0].end) & ~before(found.runs[0].first);
    for_stitched([&](int k) {
      if (k > 0 && ((place_[k] < found.runs[k].first) | (place_[k] >= found.runs[k].end))) rows = 0;
    });
    return rows;
  }

  // Each lane looks at one of the grouped tiles. Returns a bit for each that reaches the box.
  __device__ __forceinline__ uint32_t list(uint32_t at, uint32_t stop) const {
    const CropCall& call = args_.call;
    bool reaches = at < stop;
    __syncwarp();
    if (reaches) {
      Found& own = found_[lane()];
      const int32_t tile = args_.groups.starts ? __ldg(args_.groups.lists.members + at) : at;
      int64_t offset = tile * call.window_step, weight_offset = tile * call.std.window_step;
      for_stitched([&](int k) {
        const CropAxis& axis = args_.stitched[k].axis;
        const int64_t first = tile_start(call, axis, tile) - origin_[k];
        own.runs[k] = {in_box(k, first), in_box(k, first + axis.length)};
        reaches &= own.runs[k].first < own.runs[k].end;
        offset -= first * axis.window_stride, weight_offset -= first * axis.std_stride;
      });
      own.offset = offset, own.weight_offset = weight_offset, own.tile = tile;
      if (args_.grid.source_bits > 0 || !args_.groups.starts)
        reaches &= call.source_of(tile) == source_;
    }
    __syncwarp();
    return __ballot_sync(kWholeWarp, reaches);
  }

  // A thread first finds its own tiles, so that the lanes add theirs at the same time.
  __device__ __forceinline__ void add_listed(uint32_t listed) {
    uint32_t own = 0;
#pragma unroll 1
    for (; listed != 0; listed &= listed - 1) {
      if (rows_within(found_[__ffs(listed) - 1]) & own_rows_) own |= listed & -listed;
    }
#pragma unroll 1
    for (; own != 0; own &= own - 1) add(found_[__ffs(own) - 1]);
  }

  __device__ __forceinline__ void add(const Found& found) {
    const uint32_t rows = rows_within(found) & own_rows_;
    if (found.tile < owner_) return void(own_rows_ &= ~rows);

    const char *cells = tiles_ + found.offset, *weights = weights_ + found.weight_offset;
    T terms[kPlanes][kRows];
    Sum factors[kRows];
#pragma unroll
    for (int j = 0; j < kRows; ++j, cells += args_.row_step.tile) {
      const char* cell = cells;
#pragma unroll
      for (int p = 0; p < kPlanes; ++p, cell += args_.plane_step.tile)
        terms[p][j] = load_number_if<T>(rows >> j & (p < planes_), cell);
      factors[j] = rows >> j & 1;
    }
    if (args_.has_weight) {
#pragma unroll
      for (int j = 0; j < kRows; ++j, weights += args_.row_step.weight)
        factors[j] = load_number_if<Sum>(rows >> j & 1, weights);
    }
    reached_ |= rows;
#pragma unroll
    for (int j = 0; j < kRows; ++j) {
      const bool is_latest = rows >> j & 1 && found.tile >= totals_[j];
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
        totals_[j] = found.tile;
    }
  }

  // Visits all of the thread's cells, and says of each whether it exists and is in one of `rows`.
  template <class Visit>
  __device__ __forceinline__ void for_cells(uint32_t rows, Visit visit) const {
    char* to = result_;
#pragma unroll
    for (int j = 0; j < kRows; ++j, to += args_.row_step.result) {
#pragma unroll
      for (int p = 0; p < kPlanes; ++p)
        visit(rows >> j & (p < planes_), j, p,
              reinterpret_cast<T*>(to + p * args_.plane_step.result));
    }
  }

  // One inverse serves all planes, and a second step corrects the rounding of each quotient.
  __device__ __forceinline__ void divide(int j) {
    const bool has_mean = totals_[j] != 0;
    const Sum total = has_mean ? totals_[j] : 1, inverse = 1 / total;
    Sum means[kPlanes], all = 0;
#pragma unroll
    for (int p = 0; p < kPlanes; ++p) {
      const Sum rough = sums_[p][j] * inverse;
      all += means[p] = rough + (sums_[p][j] - rough * total) * inverse;
    }
    if (all - all != 0) {
#pragma unroll
      for (int p = 0; p < kPlanes; ++p) means[p] = sums_[p][j] / total;
    }
#pragma unroll
    for (int p = 0; p < kPlanes; ++p) sums_[p][j] = has_mean ? means[p] : 0;
  }

  __device__ __forceinline__ void store() {
    const Reduction reduction = args_.reduction;
    if (!std::is_integral_v<T> && reduction.how == Reduce::mean) {
#pragma unroll
      for (int j = 0; j < kRows; ++j) {
        if (totals_[j] == 0) reached_ &= ~(1u << j);
        divide(j);
      }
    }
    const uint32_t rows = reduction.keeps ? own_rows_ & reached_ : own_rows_;
    if (reduction.includes_start()) {
      for_cells(rows, [&](bool is_own, int j, int p, const T* cell) {
        sums_[p][j] += number_cast<Sum>(is_own ? *cell : T{});
      });
    }
    for_cells(rows, [&](bool is_own, int j, int p, T* cell) {
      store_if(is_own, cell, number_cast<T>(sums_[p][j]));
    });
  }

  const StitchArgs& args_;
  Found* found_;
  char* result_;
  const char *tiles_, *weights_;
  int64_t origin_[kStitched], source_;  // of the box
  int32_t place_[kStitched];            // within it
  int32_t owner_, planes_ = 1;
  uint32_t own_rows_, reached_ = 0;
  Sum sums_[kPlanes][kRows] = {};
  // Of the weights; or for integers the latest tiles.
  std::conditional_t<std::is_integral_v<T>, int32_t, Sum> totals_[kRows] = {};
};

template <class T, int kPlanes>
__global__ void __launch_bounds__(kWarps* kWarpThreads, 4)
    stitch_boxes(const __grid_constant__ StitchArgs args) {
  __shared__ Found found[kWarps][kWarpThreads];
  const uint32_t warp = threadIdx.x / kWarpThreads;
  const uint64_t box = uint64_t{blockIdx.x} * kWarps + warp;
  if (box < args.boxes) Stitcher<T, kPlanes>(args, box, found[warp]).make();
}

}  // namespace

void launch_boxes(const StitchArgs& args, void* stream) {
  visit_summed(args.call.source_dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    launch(args.plane_axis < 0 ? stitch_boxes<T, 1> : stitch_boxes<T, planes_for(sizeof(T))>,
           {divide_up(args.boxes, kWarps), kWarps * kWarpThreads}, stream, args);
  });
}

}  // namespace pyops::cuda

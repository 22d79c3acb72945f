// Fills the tables of weights. A block owns some cells of one axis of one window.

#include <algorithm>

#include "cuda/resize/tables.h"
#include "cuda/resize/tuning.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {
namespace {

// The work waits on its own arithmetic, so a multiprocessor gets many small blocks.
constexpr int kThreads = 64;

struct TableArgs {
  ResizeCall call;
  WeightTables tables;
  int32_t blocks;  // of one window
};

__device__ int most_neighbours(const Stretch& stretch, int most_read) {
  int cells = kMostTileColumns;
  while (cells > 1 && stretch.most_taps(cells) > most_read) cells = cells * 7 / 8;
  return cells;
}

// The taps that a quad has room for: the run that its rows read or, if that is longer, theirs one
// after another.
__host__ __device__ int64_t quad_taps(int64_t of_one, int64_t of_all) {
  return rounded_up(lesser(kQuadRows * of_one, of_all), RowTaps<float>::kTaps);
}

// The input's rows that the four lanes of a quad read.
__device__ Run quad_run(int first, int count) {
  const unsigned lanes = 0xfu << threadIdx.x % kWarpThreads / kQuadRows * kQuadRows;
  int low = count > 0 ? first : INT32_MAX, high = count > 0 ? first + count : 0;
  for (int half = 1; half < kQuadRows; half *= 2) {
    low = min(low, __shfl_xor_sync(lanes, low, half));
    high = max(high, __shfl_xor_sync(lanes, high, half));
  }
  return {min(low, high), high};
}

// A thread's number counts, from the fastest: the cells of a group, a team, and the groups.
template <class Real>
__global__ void __launch_bounds__(kThreads, 8)
    list_weights(const __grid_constant__ TableArgs args) {
  const WeightTables& tables = args.tables;
  const int64_t window = blockIdx.x / args.blocks;
  int block = blockIdx.x % args.blocks, k = 0;
  while (block >= tables.axes[k].blocks) block -= tables.axes[k++].blocks;
  const AxisTable& own = tables.axes[k];
  const int64_t thread = int64_t{block} * kThreads + threadIdx.x;
  const int place = thread & (own.group - 1);
  const int member = thread >> (__ffs(own.group) - 1) & (own.team - 1);
  const int cell = (thread >> (__ffs(own.team) - 1) & -own.group) + place;
  if (cell >= own.cells) return;

  const Stretch stretch = args.call.stretch(own.axis, window);
  const bool is_row = k == tables.kRows;
  const int most = max(int(stretch.most_taps()), 1);
  const int64_t of_quad = is_row ? max(int(stretch.most_taps(kQuadRows)), 1) : 0;
  const int64_t room = is_row ? quad_taps(most, of_quad) : most;
  const Run active = stretch.active_cells();
  const int first_slot = active.first & -own.group,
            slots = (active.end - first_slot + own.group - 1) & -own.group;
  const bool fits = slots * room <= own.capacity && room <= INT32_MAX / 2 &&
                    (k != tables.kColumns || most <= tables.most_read);
  char* const table = tables.of(window);
  if (thread == 0) {
    const int cells = k == tables.kColumns ? most_neighbours(stretch, tables.most_read) : 0;
    reinterpret_cast<AxisHead*>(table)[k] = {
        fits ? int(room) : 0,          first_slot, first_slot + slots,
        int32_t(stretch.read_cells()), cells,      stretch.has_outside()};
  }
  if (!fits) return;

  const Taps taps = cell < args.call.result_cells(own.axis) ? stretch.taps_of(cell) : Taps{};
  const int slot = cell - first_slot;
  const bool has_slot = slot >= 0 && slot < slots;
  const int count = has_slot ? lesser<int64_t>(taps.count(), most) : 0;
  const int first = count > 0 ? taps.first : 0;

  // The cell's own taps begin so far into those that are listed.
  int listed = count, skipped = 0;
  const bool are_apart = of_quad > int64_t{kQuadRows} * most;
  if (is_row) {
    const Run all = quad_run(first, count);
    listed = are_apart && all.count() > 0 ? room : lesser(all.count(), room);
    skipped = are_apart ? place * most : first - all.first;
  }
  if (member == 0) {
    reinterpret_cast<int32_t*>(table + own.firsts)[cell] = first;
    reinterpret_cast<int32_t*>(table + own.counts)[cell] = taps.is_outside ? -1 : listed;
  }
  const int64_t group = (slot - place) * room;
#pragma unroll 1
  for (int at = member; at < room && has_slot; at += own.team) {
    const int tap = at - skipped;
    const Real weight =
        tap >= 0 && tap < count ? tables.scales[k] * stretch.weight(taps, cell, first + tap) : 0;
    if (!is_row) {
      reinterpret_cast<Real*>(table + own.weights)[group + int64_t{at} * own.group + place] =
          weight;
      continue;
    }
    constexpr int kTaps = RowTaps<Real>::kTaps;
    auto& four =
        reinterpret_cast<RowTaps<Real>*>(table + own.weights)[(group / kQuadRows + at) / kTaps];
    four.weights[at % kTaps].of_row[place] = weight;
    if (!are_apart && place == 0) four.rows[at % kTaps] = first + tap;
    if (are_apart && tap >= 0 && tap < most)
      four.rows[at % kTaps] = first + (tap < count ? tap : 0);
  }
}

}  // namespace

WeightTables::WeightTables(const ResizeLayout& layout, int32_t own_most_read, bool own_in_double)
    : count(layout.rule.has_windows ? layout.crop.call.window_count : 1),
      bytes(kAxes * sizeof(AxisHead)),
      most_read(own_most_read),
      in_double(own_in_double) {
  const CropAxis given[] = {layout.x, layout.y,
                            layout.depths.empty() ? CropAxis{} : layout.depths[0]};
  const int64_t result_cells = layout.crop.result_cells();
  for (int k = 0; k < kAxes; ++k) {
    AxisTable& own = axes[k];
    own.axis = given[k];
    own.group = k == kColumns ? kColumnGroup : k == kRows ? kQuadRows : 1;
    own.cells = rounded_up(layout.call().result_cells(own.axis), own.group);
    const auto most_taps = [&](int neighbours) {  // a start may add one
      return layout.usual_taps(own.axis, neighbours) + (layout.rule.method == Method::nearest);
    };
    const int64_t taps = k == kRows ? quad_taps(most_taps(1), most_taps(kQuadRows)) : most_taps(1);
    own.capacity = own.cells * taps;
    if (layout.rule.has_extent && own.axis.cropped()) {
      // Another window has more taps only for fewer cells. But small ones of a large source must
      // not get the room that the whole source would need.
      own.capacity = std::min(
          2 * own.capacity + std::min(result_cells, kSpareWeights),
          (k == kRows ? kQuadRows : 1) * std::max(own.cells * kLeastRoomForTaps, result_cells));
    }
    own.team = 1;
    while (own.team < 32 &&
           own.team * (count > 1 ? kTapsPerThread : 1) < std::min(taps, own.capacity / own.cells))
      own.team *= 2;
    own.blocks = divide_up(int64_t{own.cells} * own.team, kThreads);
    own.firsts = bytes;
    own.counts = own.firsts + rounded_up(own.cells * sizeof(int32_t), 16);
    own.weights = own.counts + (own.counts - own.firsts);
    const int64_t weight_bytes =
        k == kRows  ? in_double ? RowTaps<double>::kWeightBytes : RowTaps<float>::kWeightBytes
        : in_double ? sizeof(double)
                    : sizeof(float);
    bytes = own.weights + rounded_up(own.capacity * weight_bytes, 16);
  }
}

void WeightTables::fill(const ResizeCall& call, const Context& context) const {
  const int32_t blocks = axes[0].blocks + axes[1].blocks + axes[2].blocks;
  launch(in_double ? list_weights<double> : list_weights<float>, {count * blocks, kThreads},
         context.stream, {call, *this, blocks});
}

}  // namespace pyops::cuda

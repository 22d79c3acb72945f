// Fills the tables of weights. A block owns some cells of one axis of one window.

#include <algorithm>

#include "cuda/resize/tables.h"
#include "cuda/resize/tuning.h"
#include "cuda/runtime/runtime.h"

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

__global__ void __launch_bounds__(kThreads, 16)
    list_weights(const __grid_constant__ TableArgs args) {
  const WeightTables& tables = args.tables;
  const int64_t window = blockIdx.x / args.blocks;
  int block = blockIdx.x % args.blocks, k = 0;
  while (block >= tables.axes[k].blocks) block -= tables.axes[k++].blocks;
  const AxisTable& own = tables.axes[k];
  const int64_t thread = int64_t{block} * kThreads + threadIdx.x;
  const int cell = thread >> (__ffs(own.team) - 1), member = thread & (own.team - 1);
  if (cell >= own.cells) return;

  const Stretch stretch = args.call.stretch(own.axis, window);
  const int most = max(int(stretch.most_taps()), 1);
  const Run active = stretch.active_cells();
  const int first_slot = active.first & -own.group,
            slots = (active.end - first_slot + own.group - 1) & -own.group;
  const bool fits =
      int64_t{slots} * most <= own.capacity && (k != tables.kColumns || most <= tables.most_read);
  char* const table = tables.of(window);
  if (thread == 0) {
    const int cells = k == tables.kColumns ? most_neighbours(stretch, tables.most_read) : 0;
    reinterpret_cast<AxisHead*>(table)[k] = {
        fits ? most : 0, first_slot,           first_slot + slots, int32_t(stretch.read_cells()),
        cells,           stretch.has_outside()};
  }
  if (!fits) return;

  const Taps taps = cell < args.call.result_cells(own.axis) ? stretch.taps_of(cell) : Taps{};
  const int slot = cell - first_slot;
  const bool has_slot = slot >= 0 && slot < slots;
  const int count = has_slot ? lesser<int64_t>(taps.count(), most) : 0;
  if (member == 0) {
    reinterpret_cast<int32_t*>(table + own.firsts)[cell] = count > 0 ? taps.first : 0;
    reinterpret_cast<int32_t*>(table + own.counts)[cell] = taps.is_outside ? -1 : count;
  }
  const int64_t first = int64_t{slot & -own.group} * most + (slot & (own.group - 1));
#pragma unroll 1
  for (int tap = member; tap < most && has_slot; tap += own.team) {
    const double weight =
        tap < count ? tables.scales[k] * stretch.weight(taps, cell, taps.first + tap) : 0;
    const int64_t place = first + int64_t{tap} * own.group;
    if (tables.in_double) {
      reinterpret_cast<double*>(table + own.weights)[place] = weight;
    } else {
      reinterpret_cast<float*>(table + own.weights)[place] = weight;
    }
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
    own.group = k == kColumns ? kColumnGroup : kRowGroup;
    own.cells = rounded_up(layout.call().result_cells(own.axis), own.group);
    const int64_t taps = layout.usual_taps(own.axis);
    own.capacity =
        own.cells * (taps + (layout.rule.method == Method::nearest));  // a start may add one
    if (layout.rule.has_extent && own.axis.cropped()) {
      // Another window has more taps only for fewer cells. But small ones of a large source must
      // not get the room that the whole source would need.
      own.capacity = std::min(2 * own.capacity + std::min(result_cells, kSpareWeights),
                              std::max(own.cells * kLeastRoomForTaps, result_cells));
    }
    own.team = 1;
    while (own.team < 32 &&
           own.team * (count > 1 ? 8 : 1) < std::min(taps, own.capacity / own.cells))
      own.team *= 2;
    own.blocks = divide_up(int64_t{own.cells} * own.team, kThreads);
    own.firsts = bytes;
    own.counts = own.firsts + own.cells * sizeof(int32_t);
    own.weights = own.counts + own.cells * sizeof(int32_t);
    bytes =
        own.weights + rounded_up(own.capacity * (in_double ? sizeof(double) : sizeof(float)), 16);
  }
}

void WeightTables::fill(const ResizeCall& call, const Context& context) const {
  const int32_t blocks = axes[0].blocks + axes[1].blocks + axes[2].blocks;
  launch(list_weights, {count * blocks, kThreads}, context.stream, {call, *this, blocks});
}

}  // namespace pyops::cuda

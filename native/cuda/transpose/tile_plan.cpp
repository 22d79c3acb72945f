#include "cuda/transpose/tile_plan.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "cuda/transpose/tuning.h"

namespace pyops::cuda {
namespace {

AxisList all_but(const AxisList& axes, const AxisList& run, const Tile& tile) {
  AxisList rest;
  for (const int k : axes) {
    if (tile.extents[k] > 1 && std::count(run.begin(), run.end(), k) == 0) rest.push_back(k);
  }
  return rest;
}

BoxMap box_map(const CopyLayout& layout, const Tile& tile, const AxisList& axes,
               const Shape& shared_strides, int64_t CopyAxis::* stride) {
  BoxMap map{1, 0, {}};
  int64_t shared_end = 0;
  uint64_t global_end = 0;  // one step past an axis may overflow, but not the offset of a cell
  for (const int k : axes) {
    const uint64_t global = layout.axes[k].*stride;
    const BoxMap::Level level{static_cast<uint32_t>(divide_up(int64_t{1} << 32, map.count)),
                              static_cast<uint32_t>(shared_strides[k] - shared_end),
                              static_cast<int64_t>(global - global_end)};
    if (map.rank == 0 || level.shared != 0 || level.global != 0) map.levels[map.rank++] = level;
    map.count *= tile.extents[k];
    shared_end = shared_strides[k] * tile.extents[k];
    global_end = global * tile.extents[k];
  }
  return map;
}

}  // namespace

bool TilePlan::suits(const CopyLayout& layout) {
  const DType from = layout.from, to = layout.to;
  if (from == to) return true;
  return !from.swapped && !to.swapped && is_bulk_cast(from, to.real_part()) &&
         std::all_of(layout.axes.begin(), layout.axes.end(), [&](const CopyAxis& axis) {
           return axis.in_stride % from.size == 0 && axis.out_stride % to.size == 0;
         });
}

TilePlan::TilePlan(const CopyLayout& layout) : out_size_(layout.to.size) {
  const int64_t most = kTileBytes / (layout.from.size + layout.to.size);
  int64_t cells = std::clamp<int64_t>(layout.count() / kLeastTiles, most / 8, most);
  for (double out_share = 1;;) {
    const Tile tile(layout, {cells, out_share, kMostTileAxes});
    // Gaps and short runs take room in shared memory beside the cells.
    if (!lay_out(layout, tile)) {
      cells /= 2;
    } else if (out_steps_ % kSectorBytes != 0 && out_share != kUnalignedOutShare) {
      out_share = kUnalignedOutShare;
    } else {
      lay_out_grid(layout, tile);
      break;
    }
  }
  const int64_t vectors = args_.out_run.count * out_size_ / 16;
  const int64_t groups = divide_up(vectors, kLanesPerRun);
  args_.from = layout.from;
  args_.out_vectors = vectors;
  args_.out_mask = vectors * 16 >= kLeastSectoredBytes ? kSectorBytes - 1 : 15;
  args_.lanes = SmallDivider(
      vectors > 0 ? rounded_up(divide_up(vectors, groups), (args_.out_mask + 1) / 16) : 1);
  args_.out_runs = SmallDivider(args_.out_rows.count);
  args_.vector_slots = groups * args_.lanes.divisor * args_.out_rows.count;
  choose_swizzle();
}

bool TilePlan::lay_out(const CopyLayout& layout, const Tile& tile) {
  const AxisList in_order = layout.in_order();
  const AxisList in_rows = all_but(in_order, tile.in_run, tile);
  // Neighbouring runs of a warp are those whose cells are neighbours in shared memory.
  const AxisList out_rows = all_but(in_order, tile.out_run, tile);

  args_.skew_mask = (tile.in_run_span.size() >= kLeastLinedBytes ? kLineBytes : kSectorBytes) - 1;
  Shape strides(layout.rank());
  for (const int k : tile.in_run) strides[k] = layout.axes[k].in_stride;
  int64_t reach = tile.in_run_span.size();
  in_steps_ = out_steps_ = 0;
  for (const int k : in_rows) {
    // No vector holds bytes of two runs.
    strides[k] =
        reach + 15 + ((layout.axes[k].in_stride % kLineBytes - reach - 15) & args_.skew_mask);
    reach += (tile.extents[k] - 1) * strides[k];
    in_steps_ |= layout.axes[k].in_stride;
  }
  for (const int k : out_rows) out_steps_ |= layout.axes[k].out_stride;
  shared_bytes = rounded_up(reach + args_.skew_mask, 128);
  if (shared_bytes > kSharedBytes) return false;

  in_run_low_ = tile.in_run_span.low;
  args_.in_run_bytes = tile.in_run_span.size();
  args_.origin = -in_run_low_;
  args_.in_rows = box_map(layout, tile, in_rows, strides, &CopyAxis::in_stride);
  args_.out_rows = box_map(layout, tile, out_rows, strides, &CopyAxis::out_stride);
  args_.out_run = box_map(layout, tile, tile.out_run, strides, &CopyAxis::out_stride);

  Span span = tile.in_run_span;
  for (const int k : in_rows) span.extend(tile.extents[k], layout.axes[k].in_stride, "a tile");
  args_.first_safe = layout.in_span().low - span.low + 15;
  args_.last_safe = layout.in_span().high - span.high - 15;
  return true;
}

void TilePlan::lay_out_grid(const CopyLayout& layout, const Tile& tile) {
  int cuts = 0;
  // Tiles that share sectors, of the input too, have to run close together to find them cached.
  AxisList order(layout.rank());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(), [&](int k) { return tile.extents[k] > 1; });
  for (const int k : order) {
    const CopyAxis& axis = layout.axes[k];
    const int64_t step = tile.extents[k];
    const int64_t tiles = divide_up(axis.extent, step);
    blocks *= tiles;
    // The launch refuses a larger grid.
    if (tiles == 1 || blocks > INT32_MAX) continue;
    if (const int64_t back = tiles * step - axis.extent; back > 0) {
      args_.cuts[cuts++] = {1u << args_.grid_rank, back * axis.in_stride, back * axis.out_stride};
      in_steps_ |= back * axis.in_stride;
      out_steps_ |= back * axis.out_stride;
    }
    args_.grid[args_.grid_rank++] = {Divider<uint32_t>(tiles), step * axis.in_stride,
                                     step * axis.out_stride};
    in_steps_ |= step * axis.in_stride;
    out_steps_ |= step * axis.out_stride;
  }
}

// Tries each shift on the first cells of the first warp's vectors.
void TilePlan::choose_swizzle() {
  uint32_t addresses[32];
  const uint32_t count = std::min<uint32_t>(32, args_.vector_slots);
  for (uint32_t slot = 0; slot < count; ++slot) {
    uint32_t rest = slot;
    const uint32_t lane = args_.lanes.split(rest);
    uint32_t shared = args_.origin;
    int64_t global = 0;
    args_.out_rows.locate(args_.out_runs.split(rest), shared, global);
    args_.out_run.locate((rest * args_.lanes.divisor + lane) * (16 / out_size_), shared, global);
    addresses[slot] = shared & ~3u;
  }
  std::sort(addresses, addresses + count);
  const uint32_t* const end = std::unique(addresses, addresses + count);
  const auto turns = [&](uint32_t shift, uint32_t mask) {
    int words[32] = {};
    for (const uint32_t* at = addresses; at != end; ++at)
      ++words[(*at ^ (*at >> shift & mask)) / 4 % 32];
    return *std::max_element(words, words + 32);
  };
  // Swizzling costs more than one turn.
  int least = turns(0, 0) - 1;
  for (uint32_t shift = 3; shift < 12; ++shift) {
    if (turns(shift, 0x70) >= least) continue;
    least = turns(shift, 0x70);
    args_.swizzle_shift = shift;
    args_.swizzle_mask = 0x70;
  }
}

TileArgs TilePlan::args(const char* in, char* out) const {
  TileArgs args = args_;
  args.in = in + in_run_low_;
  args.out = out;
  // Runs that all begin alike need no spare vector, and no spare edge.
  const int64_t in_skew = in_steps_ % 16 == 0 ? reinterpret_cast<uintptr_t>(args.in) % 16 : 15;
  args.in_vectors = SmallDivider(divide_up(in_skew + args.in_run_bytes, 16));
  const int grain = args.out_mask + 1;
  const int out_skew = grain - alignment_of(out_steps_ | reinterpret_cast<uintptr_t>(out), grain);
  const int64_t width = 16 / out_size_;
  const int64_t edges =
      args.out_run.count - std::max<int64_t>(args.out_vectors - divide_up(out_skew, 16), 0) * width;
  args.edge_cells = SmallDivider(std::max<int64_t>(edges, 1));
  args.edge_slots = edges * args.out_rows.count;
  return args;
}

}  // namespace pyops::cuda

// Spreads the result of stitch over boxes, and over the lanes of a box.

#include "cuda/stitch/stitch.h"

#include <algorithm>

#include "cuda/crop/groups.h"
#include "cuda/runtime/runtime.h"
#include "cuda/stitch/boxes.h"

namespace pyops::cuda {
namespace {

const KernelName kByCell{Device::cuda, "stitch.by_cell"};
const KernelName kByTile{Device::cuda, "stitch.by_tile"};

// The first stitched axis that leaves a warp neighbouring cells, or else the longest.
int find_walk(const std::vector<CropAxis>& axes, int rows) {
  int longest = -1;
  int64_t inner_cells = 1;
  for (int k = 0; k < static_cast<int>(axes.size()); inner_cells *= axes[k++].extent) {
    if (!axes[k].cropped()) continue;
    if (inner_cells >= kWarpThreads / 2 && axes[k].extent >= rows) return k;
    if (longest < 0 || axes[k].extent > axes[longest].extent) longest = k;
  }
  return longest;
}

// The longest plain axis along which the weights are the same, or -1.
int find_planes(const std::vector<CropAxis>& axes) {
  int longest = -1;
  for (int k = 0; k < static_cast<int>(axes.size()); ++k) {
    const bool suits = !axes[k].cropped() && axes[k].std_stride == 0;
    if (suits && axes[k].extent > (longest < 0 ? 1 : axes[longest].extent)) longest = k;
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

  // The lanes go to the innermost axes.
  const int planes = find_planes(crop.axes), size = call.source_dtype.size;
  const int own_planes = planes < 0 ? 1 : planes_for(size);
  const int rows = rows_for(own_planes, size), walk = find_walk(crop.axes, rows);
  args.boxes = args.by_tile ? call.window_count : call.source_count;
  args.lanes = args.stitched_count = 1;
  for (int k = 0; k < crop.rank(); ++k) {
    const CropAxis& axis = crop.axes[k];
    const int number = !axis.cropped() ? args.plain_count++ : k == walk ? 0 : args.stitched_count++;
    int64_t cells = std::max<int64_t>(args.by_tile ? axis.length : axis.extent, 1);
    if (k == planes) {
      cells = divide_up(cells, own_planes);
      args.plane_axis = number, args.plane_step = Step(axis, cells);
    }
    int lanes =
        std::min<int64_t>(kWarpThreads / args.lanes, divide_up(cells, k == walk ? rows : 1));
    if (k == walk) {
      args.spacing_bits = 31 - __builtin_clz(lanes), lanes = 1 << args.spacing_bits;
      args.row_step = Step(axis, lanes);
    }
    const int box_cells = k == walk ? lanes * rows : lanes;
    Spread& spread = axis.cropped() ? args.stitched[number] : args.plain[number];
    spread = {axis,
              cells,
              box_cells,
              Divider<uint64_t>(divide_up(cells, box_cells)),
              Divider<uint32_t>(args.lanes),
              Divider<uint32_t>(lanes)};
    args.boxes *= divide_up(cells, box_cells), args.lanes *= lanes;
    for (int cut = 0; cut < WindowGrid::kMostCuts; ++cut) {
      if (args.grid.cuts[cut].place == k) args.cut_axes[cut] = number;
    }
  }

  const auto run = [=](char* const* operands, const Context& context) {
    const DeviceScope scope(context.device);
    StitchArgs own = args;
    own.call = layout.bound(operands);
    if (groups) own.groups = grouped_windows(own.call, own.grid, context);
    if (own.boxes > 0) launch_boxes(own, context.stream);
  };
  return named_kernel(args.by_tile ? kByTile : kByCell, run,
                      groups ? Groups::scratch_size(call.window_count, args.grid.buckets) : 0);
}

}  // namespace pyops::cuda

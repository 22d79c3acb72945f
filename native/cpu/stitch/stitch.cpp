// stitch: lists the tiles that reach each box of the result, and shares the boxes among the
// threads.

#include "cpu/stitch/stitch.h"

#include <algorithm>

#include "cpu/runtime/pool.h"
#include "cpu/stitch/boxes.h"

namespace pyops::cpu {
namespace {

const KernelName kBoxes{Device::cpu, "stitch.boxes"};

// Calls take(box) for those that a tile reaches, on the axes up to `k`.
template <class Take>
void for_boxes(const StitchBoxes& boxes, const CropCall& call, int64_t tile, int k, int64_t box,
               const Take& take) {
  if (k < 0) return take(box);
  const CropAxis& axis = boxes.crop.axes[k];
  if (!axis.cropped()) return for_boxes(boxes, call, tile, k - 1, box, take);
  const int64_t start = tile_start(call, axis, tile);
  const int64_t first = std::max<int64_t>(start, 0),
                end = std::min(start + axis.length, axis.extent);
  for (int64_t own = first / boxes.sizes[k]; first < end && own * boxes.sizes[k] < end; ++own) {
    for_boxes(boxes, call, tile, k - 1, box * boxes.counts[k] + own, take);
  }
}

}  // namespace

// Rows are long enough for vectors. On the other axes a box is about a tile, so that few tiles are
// cut.
StitchBoxes::StitchBoxes(const StitchLayout& layout) : StitchLayout(layout) {
  int64_t cells = 1;
  for (const CropAxis& axis : crop.axes) {
    const int64_t wanted = !axis.cropped() ? axis.extent : std::max(2 * axis.length, 256 / cells);
    sizes.push_back(std::clamp<int64_t>(std::min(wanted, kMostCells / cells), 1, axis.extent));
    counts.push_back(divide_up(axis.extent, sizes.back()));
    cells *= sizes.back();
    (axis.cropped() ? stitched_boxes : other_boxes) *= counts.back();
  }
}

KernelPointer plan_stitch(const StitchLayout& layout) {
  return named_kernel(kBoxes, [boxes = StitchBoxes(layout)](char* const* operands, const Context&) {
    const CropCall call = boxes.bound(operands);
    const auto for_each = [&](auto take) {
      for (int64_t tile = 0; tile < call.window_count; ++tile) {
        for_boxes(boxes, call, tile, boxes.crop.rank() - 1, call.source_of(tile),
                  [&](int64_t box) { take(box, tile); });
      }
    };
    const Groups tiles = boxes.reduction.keeps
                             ? Groups::of_used_keys(for_each)
                             : Groups(call.source_count * boxes.stitched_boxes, for_each);
    int64_t cells = (tiles.count + tiles.members.size() / 4) * boxes.other_boxes;
    for (const int64_t size : boxes.sizes) cells *= size;
    const auto kernel = PYOPS_ACTIVE_KERNEL(stitch_boxes);
    parallel_for(tiles.count * boxes.other_boxes, cells * call.source_dtype.size,
                 [&](int64_t begin, int64_t end) { kernel(boxes, call, tiles, begin, end); });
  });
}

}  // namespace pyops::cpu

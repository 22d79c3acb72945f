// resize and resize_grad: cuts the result into tiles, and shares them among the threads.

#include "cpu/resize/resize.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/resize/tiles.h"
#include "cpu/resize/tuning.h"
#include "cpu/runtime/pool.h"

namespace pyops::cpu {
namespace {

const KernelName kMoves{Device::cpu, "resize.moves"};
const KernelName kFloats{Device::cpu, "resize.floats"};
const KernelName kDoubles{Device::cpu, "resize.doubles"};

// A window belongs to each band of rows that it reaches.
Groups windows_by_band(const ResizeTiles& tiles, const ResizeCall& call) {
  const ResizeTiles::Cut& bands = tiles.row_cut;
  std::vector<Run> reached(call.window_count);
  for (int64_t window = 0; window < call.window_count; ++window) {
    const Run rows = call.stretch(tiles.y, window).footprint();
    const int64_t first = call.source_of(window) * bands.count;
    reached[window] = {first + rows.first / bands.size, first + divide_up(rows.end, bands.size)};
  }
  return Groups(call.source_count * bands.count, [&](auto take) {
    for (int64_t window = 0; window < call.window_count; ++window) {
      for (int64_t key = reached[window].first; key < reached[window].end; ++key) take(key, window);
    }
  });
}

}  // namespace

ResizeTiles::ResizeTiles(const ResizeLayout& layout)
    : ResizeLayout(layout), has_even_values(layout.has_even_values()) {
  const ResizeCall own = call();
  for (const auto* axes : {&depths, &planes}) {
    for (const CropAxis& axis : *axes) sheets *= own.result_cells(axis);
  }
  const bool sums = own.shares_sources();
  channels_first = std::abs(own.result_stride(channels)) > std::abs(own.result_stride(x));
  const bool fills_vectors = channels.length >= kLeastDeepChannels && channels.length % 8 == 0;
  is_deep = !channels_first && (fills_vectors || channels.length > kMostTileChannels);
  const int64_t most_channels = is_deep ? kMostDeepChannels : kMostTileChannels;
  channel_cut = {channels.length, rule.moves ? INT64_MAX : most_channels};
  column_cut = {own.result_cells(x),
                sums ? kMostSummedCells / kLeastTileRows / channel_cut.size : kMostTileColumns};
  row_cut = {};
  const int64_t rows = own.result_cells(y);
  const int64_t band =
      rounded_up(divide_up(rows, divide_up(kEnoughTiles, count())), kLeastTileRows);
  row_cut.cells = rows;
  row_cut.size = sums ? kLeastTileRows : std::min(band, kMostTileRows);
  row_cut.count = divide_up(rows, row_cut.size);

  const auto is_wide = [](DType dtype) { return dtype.size > (dtype.is_float() ? 4 : 2); };
  in_double = is_wide(own.source_dtype) || is_wide(own.window_dtype);
  for (const CropAxis& axis : crop.axes) {
    const int64_t all = rule.gradient ? axis.length : axis.extent;
    in_double |= axis.cropped() && (rule.has_extent ? all : usual_taps(axis)) > kMostFloatTaps;
  }
}

KernelPointer plan_resize(const ResizeLayout& layout) {
  const ResizeTiles tiles(layout);
  // Weighing a cell that is read costs about as much as writing one.
  double cells = layout.crop.result_cells(), read = 1;
  for (const CropAxis& axis : layout.crop.axes) read *= layout.usual_taps(axis, INT32_MAX);
  const double work = (cells + read) * layout.call().result_count() * sizeof(float);
  const int64_t bytes = std::min(work, 0x1p62);
  const KernelName& name = layout.rule.moves ? kMoves : tiles.in_double ? kDoubles : kFloats;
  return named_kernel(name, [tiles, bytes](char* const* operands, const Context&) {
    const BoundCrop bound(tiles.crop, operands);
    const ResizeCall call{bound.call, tiles.rule};
    const Groups windows = call.shares_sources() ? windows_by_band(tiles, call) : Groups();
    const auto weigh = PYOPS_ACTIVE_KERNEL(weigh_tiles);
    parallel_for(tiles.count(), bytes, [&](int64_t begin, int64_t end) {
      call.moves ? move_tiles(tiles, call, begin, end) : weigh(tiles, call, windows, begin, end);
    });
  });
}

}  // namespace pyops::cpu

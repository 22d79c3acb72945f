#include "cpu/window.h"

#include <algorithm>

#include "cpu/pool.h"

namespace pyops::cpu {
namespace {

// Rows of a multiple of this keep the vectors in the buffers aligned, and have no ragged end.
constexpr int64_t kAlignedCells = 32;

Walk walk_from(const MapLayout& pixels, size_t first_axis, int operand) {
  ArrayLayout array;
  AxisList order;
  for (size_t k = pixels.axes.size(); k-- > first_axis;) {
    order.push_back(array.rank());
    array.shape.push_back(pixels.axes[k].extent);
    array.strides.push_back(pixels.axes[k].strides[operand]);
  }
  return {array, order};
}

}  // namespace

WindowStream::WindowStream(const WindowLayout& given) : layout(given) {
  const MapLayout::SharedAxis& inner = layout.pixels.axes[0];
  const bool has_planes =
      layout.has_planes() || (layout.channels < kFewChannels && inner.extent > layout.channels);
  const int64_t plane = has_planes ? inner.extent : 1;
  const int64_t others = std::max<int64_t>(layout.before + layout.after, 1);
  const int64_t rows = layout.has_planes() ? others : std::max(others, layout.channels);
  columns = divide_up(plane, divide_up(plane, divide_up(kWindowHaloCells, rows)));
  if (columns < plane && columns > kWindowBlockCells) columns = rounded_up(columns, kAlignedCells);
  lines_per_plane = divide_up(plane, columns);
  last_columns = plane - (lines_per_plane - 1) * columns;
  gap = layout.reach() * columns;
  pitch = gap + layout.channels * columns;
  count = layout.pixels.count / plane * lines_per_plane * pitch;
  piece = rounded_up(kWindowPieceCells, columns);
  batch = rounded_up(std::min(count, kHalosPerBatch * std::max(halo(), piece)), piece);
  for (int k = 0; k < layout.operand_count(); ++k) {
    const int64_t step = layout.channel_strides[k];
    const int64_t column_step = has_planes ? inner.strides[k] : step;
    const bool one_row = lines_per_plane == 1 && step == columns * column_step;
    operands.push_back({walk_from(layout.pixels, has_planes, k), columns * column_step,
                        one_row ? 1 : layout.channels, step, column_step});
  }
}

int64_t WindowStream::buffer_cells() const {
  return rounded_up(halo() + batch, kAlignedCells) + kWindowBlockCells;
}

void WindowStream::run(char* const* pointers) const {
  const auto kernel = PYOPS_WIDEST_KERNEL(window_cells);
  const int64_t cell_bytes = layout.dtype.sum_size();
  // One more block lets the kernel align them.
  const int64_t size = (kWindowBuffers * buffer_cells() + kWindowBlockCells) * cell_bytes;
  parallel_for_with<char>(count / columns, count * cell_bytes, size,
                          [&](int64_t begin, int64_t end, char* buffers) {
                            std::fill_n(buffers, size, 0);
                            kernel(*this, pointers, buffers, begin * columns, end * columns);
                          });
}

}  // namespace pyops::cpu

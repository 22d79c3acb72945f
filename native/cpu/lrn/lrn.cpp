#include "cpu/lrn/lrn.h"

#include <algorithm>

#include "cpu/lrn/tuning.h"
#include "cpu/runtime/pool.h"

namespace pyops::cpu {
namespace {

// Rows of a multiple of this keep the vectors in the buffers aligned, and have no ragged end.
constexpr int64_t kAlignedCells = 32;

// Of the pixels' axes, a line spans the first `whole`, and `taken` cells of the next.
Walk stream_walk(const LrnLayout& layout, int operand, size_t whole, int64_t taken) {
  ArrayLayout array;
  AxisList order;
  const auto add = [&](int64_t extent, int64_t stride) {
    order.push_back(array.rank());
    array.shape.push_back(extent);
    array.strides.push_back(stride);
  };
  const auto& axes = layout.pixels.axes;
  for (size_t k = axes.size(); k-- > whole;) {
    const int64_t step = k == whole ? taken : 1;
    add(divide_up(axes[k].extent, step), axes[k].strides[operand] * step);
  }
  add(layout.channels, layout.channel_strides[operand]);
  if (taken > 1) add(taken, axes[whole].strides[operand]);
  for (size_t k = whole; k-- > 0;) add(axes[k].extent, axes[k].strides[operand]);
  return {array, order};
}

}  // namespace

LrnStream::LrnStream(const LrnLayout& given) : layout(given) {
  const auto& axes = layout.pixels.axes;
  const auto is_in_plane = [&](size_t k) {
    return k < axes.size() && layout.lies_inside_channels(axes[k]);
  };
  const int64_t most = divide_up(kWindowHaloCells, std::max<int64_t>(halo(), 1));
  size_t whole = 0;
  while (is_in_plane(whole) && axes[whole].extent <= most / columns)
    columns *= axes[whole++].extent;
  int64_t taken = 1;
  last_columns = columns;
  piece = kWindowPieceCells;
  if (is_in_plane(whole)) {
    const int64_t extent = axes[whole].extent;
    taken = divide_up(extent, divide_up(extent, most / columns));
    if (taken > kWindowBlockCells) taken = rounded_up(taken, kAlignedCells);
    lines_per_plane = divide_up(extent, taken);
    last_columns *= extent - (lines_per_plane - 1) * taken;
    columns *= taken;
    piece = rounded_up(piece, columns);
  }
  for (int k = 0; k < layout.operand_count(); ++k) {
    walks.push_back(stream_walk(layout, k, whole, taken));
  }
  batch = rounded_up(std::min(count(), kHalosPerBatch * std::max(halo(), piece)), piece);
}

int64_t LrnStream::buffer_cells() const {
  return rounded_up(halo() + batch, kAlignedCells) + kWindowBlockCells;
}

void LrnStream::run(char* const* pointers) const {
  const auto kernel = PYOPS_WIDEST_KERNEL(lrn_cells);
  const int64_t cell_bytes = layout.dtype.sum_size();
  // One more block lets the kernel align them.
  const int64_t size = (kWindowBuffers * buffer_cells() + kWindowBlockCells) * cell_bytes;
  parallel_for_with<char>(count() / columns, count() * cell_bytes, size,
                          [&](int64_t begin, int64_t end, char* buffers) {
                            std::fill_n(buffers, size, 0);
                            kernel(*this, pointers, buffers, begin * columns, end * columns);
                          });
}

}  // namespace pyops::cpu

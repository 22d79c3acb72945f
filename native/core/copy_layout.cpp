#include "core/copy_layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace pyops {
namespace {

// Memory is fetched in sectors of at least this size, so smaller gaps are read anyway.
constexpr int64_t kFreeGapBytes = 16;
constexpr int64_t kSectorBytes = 32;

// The caches keep up with a walk that takes turns among this many places.
constexpr int64_t kFewStreams = 8;

std::vector<CopyAxis> paired_axes(const ArrayLayout& to, const ArrayLayout& from) {
  std::vector<CopyAxis> axes;
  for (int k = 0; k < to.rank(); ++k) axes.push_back({to.shape[k], from.strides[k], to.strides[k]});
  return axes;
}

void merge_copy_axes(std::vector<CopyAxis>& axes) {
  size_t kept = 0;
  for (const CopyAxis& axis : axes) {
    if (axis.extent == 1) continue;
    CopyAxis* const inner = kept > 0 ? &axes[kept - 1] : nullptr;
    if (inner != nullptr && steps_over(axis.in_stride, inner->in_stride, inner->extent) &&
        steps_over(axis.out_stride, inner->out_stride, inner->extent)) {
      inner->extent *= axis.extent;
    } else {
      axes[kept++] = axis;
    }
  }
  axes.resize(kept);
}

// Shares an axis evenly among tiles of at most `most` cells. A tile's step is kept a multiple of as
// much of a cache line as wastes little.
int64_t even_extent(const CopyAxis& axis, int64_t most) {
  const int64_t tiles = divide_up(axis.extent, most);
  for (int line = 128;; line /= 2) {
    const int64_t granule = line / alignment_of(axis.in_stride | axis.out_stride, line);
    const int64_t extent = std::min(rounded_up(divide_up(axis.extent, tiles), granule), most);
    if (line == 16 || extent * tiles - axis.extent <= axis.extent / 32) return extent;
  }
}

}  // namespace

CopyLayout::CopyLayout(DType from_dtype, DType to_dtype, std::vector<CopyAxis> given,
                       int unit_limit)
    : from(from_dtype), to(to_dtype), axes(std::move(given)) {
  if (from.is_integer() && to.is_integer() && from.size == to.size) from.kind = to.kind;
  const bool casts = from != to;
  if (!casts) {
    axes.push_back({from.size, 1, 1});
  } else if (from.kind == Kind::complex && to.kind == Kind::complex) {
    from = from.real_part();
    to = to.real_part();
    axes.push_back({2, from.size, to.size});
  }
  for (CopyAxis& axis : axes) {
    if (axis.out_stride >= 0 || axis.extent == 1) continue;
    in_offset += (axis.extent - 1) * axis.in_stride;
    out_offset += (axis.extent - 1) * axis.out_stride;
    axis = {axis.extent, -axis.in_stride, -axis.out_stride};
  }
  std::sort(axes.begin(), axes.end(),
            [](const CopyAxis& a, const CopyAxis& b) { return a.out_stride < b.out_stride; });
  merge_copy_axes(axes);
  if (casts) return;

  from = to = {Kind::opaque, false, 1};
  if (!starts_dense()) return;
  int64_t bits = axes[0].extent;
  for (int k = 1; k < rank(); ++k) bits |= axes[k].in_stride | axes[k].out_stride;
  from.size = to.size = alignment_of(bits, unit_limit);
  axes[0] = {axes[0].extent / from.size, from.size, from.size};
  merge_copy_axes(axes);
}

CopyLayout::CopyLayout(const ArrayLayout& to_array, const ArrayLayout& from_array)
    : CopyLayout(from_array.dtype, to_array.dtype, paired_axes(to_array, from_array)) {}

int64_t CopyLayout::count() const {
  int64_t cells = 1;
  for (const CopyAxis& axis : axes) cells *= axis.extent;
  return cells;
}

Span CopyLayout::in_span() const {
  Span span{0, from.size};
  for (const CopyAxis& axis : axes) span.extend(axis.extent, axis.in_stride, "the input's span");
  return span;
}

AxisList CopyLayout::in_order() const {
  AxisList order(rank());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int a, int b) {
    return std::pair(std::abs(axes[a].in_stride), a) < std::pair(std::abs(axes[b].in_stride), b);
  });
  return order;
}

bool CopyLayout::starts_dense() const {
  return rank() > 0 && axes[0].in_stride == from.size && axes[0].out_stride == to.size;
}

bool CopyLayout::disagrees(int64_t long_block) const {
  // The bytes that the walk has covered in order. Broadcast axes only return to the same ones.
  int64_t covered = from.size;
  for (int k = 0; k < rank() && covered < long_block; ++k) {
    if (axes[k].in_stride == 0) continue;
    const auto is_nearer = [&](const CopyAxis& other) {
      return other.in_stride != 0 && std::abs(other.in_stride) < std::abs(axes[k].in_stride);
    };
    if (std::any_of(axes.begin() + k + 1, axes.end(), is_nearer)) return true;
    covered *= axes[k].extent;
  }
  return false;
}

bool CopyLayout::scatters() const {
  if (!disagrees(kSectorBytes)) return false;
  const int first = starts_dense();
  const AxisList order = in_order();
  const int nearest = *std::find_if(order.begin(), order.end(),
                                    [&](int k) { return k >= first && axes[k].in_stride != 0; });
  int64_t blocks = 1;
  for (int k = first; k < nearest; ++k) {
    if (std::abs(axes[k].in_stride) >= 3 * block_bytes()) blocks *= axes[k].extent;
  }
  return blocks > kFewStreams;
}

// The side with the shorter run doubles it, until the tile is full.
Tile::Tile(const CopyLayout& layout, Goal goal) : extents(layout.rank(), 1) {
  const AxisList in_order = layout.in_order();
  const auto is_cut = [&](int k) { return extents[k] < layout.axes[k].extent; };
  for (int axes = 0;;) {
    const int for_in = find_in_run(layout, in_order);
    const int for_out = find_out_run(layout);
    const bool in_is_short = in_run_span.size() * goal.out_share < out_run_cells * layout.to.size;
    int k = for_in >= 0 && (for_out < 0 || in_is_short) ? for_in : for_out;
    for (int other = 0; k < 0 && other < layout.rank(); ++other) {
      if (is_cut(other)) k = other;
    }
    if (k < 0 || (extents[k] == 1 && axes == goal.most_axes)) break;
    const int64_t whole = layout.axes[k].extent;
    const int64_t grown = whole <= 3 * extents[k] ? whole : 2 * extents[k];
    const int64_t others = count() / extents[k];
    const int64_t room = goal.cells + goal.cells / 2;
    const int64_t next = others * grown <= room ? grown : std::min(2 * extents[k], whole);
    if (others * next > room) break;
    axes += extents[k] == 1;
    extents[k] = next;
  }
  for (int k = 0; k < layout.rank(); ++k) {
    if (extents[k] > 1 && is_cut(k)) extents[k] = even_extent(layout.axes[k], extents[k]);
  }
  find_in_run(layout, in_order);
  find_out_run(layout);
}

int64_t Tile::count() const {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies<>());
}

int Tile::find_in_run(const CopyLayout& layout, const AxisList& in_order) {
  in_run.clear();
  in_run_span = {0, layout.from.size};
  for (const int k : in_order) {
    const CopyAxis& axis = layout.axes[k];
    // A broadcast axis costs nothing to read, and grows only for the output's sake.
    if (std::abs(axis.in_stride) - kFreeGapBytes > in_run_span.size()) return -1;
    if (extents[k] > 1) in_run.push_back(k);
    in_run_span.extend(extents[k], axis.in_stride, "the input's span");
    if (extents[k] < axis.extent && axis.in_stride != 0) return k;
  }
  return -1;
}

int Tile::find_out_run(const CopyLayout& layout) {
  out_run.clear();
  out_run_cells = 1;
  for (int k = 0; k < layout.rank(); ++k) {
    if (layout.axes[k].out_stride != out_run_cells * layout.to.size) return -1;
    if (extents[k] > 1) out_run.push_back(k);
    out_run_cells *= extents[k];
    if (extents[k] < layout.axes[k].extent) return k;
  }
  return -1;
}

}  // namespace pyops

#include "cpu/transpose/transpose.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "cpu/runtime/pool.h"
#include "cpu/runtime/streaming.h"
#include "cpu/transpose/tuning.h"

namespace pyops::cpu {
namespace {

bool holds(const AxisList& axes, int k) { return std::count(axes.begin(), axes.end(), k) > 0; }

}  // namespace

Transpose::Transpose(CopyLayout copy)
    : layout(std::move(copy)),
      tile(layout, {kTileBytes / layout.from.size, 1, 64}),
      run(tile.out_run),
      buffer_strides(layout.rank()) {
  const bool casts = layout.from != layout.to;
  rearranges = !casts || layout.block_bytes() < kLongBlockBytes;
  if (!rearranges) run = {0};
  for (int k = 0; k < layout.rank(); ++k) {
    tile_count *= divide_up(layout.axes[k].extent, tile.extents[k]);
    if (tile.extents[k] > 1 && !holds(run, k)) runs.push_back(k);
  }
  lay_out_buffer();
  choose_plane();
  // A block writes a little of many runs, which only a cache takes well.
  const bool is_large = layout.count() * layout.to.size > kMostUnbufferedBytes;
  const bool has_many_runs = !run.empty() && tile.count() / tile.out_run_cells > kFewRuns;
  needs_buffer = casts || across.size() > 1 || (is_large && has_many_runs);
  block = Block(plane(tile.extents.data(), needs_buffer, nullptr, nullptr));
}

void Transpose::lay_out_buffer() {
  buffer_bytes = layout.from.size;
  for (const int k : run)
    buffer_strides[k] = std::exchange(buffer_bytes, buffer_bytes * tile.extents[k]);
  // An odd number of cache lines spreads a column over all the cache's sets.
  if (buffer_bytes >= 256) buffer_bytes = rounded_up(buffer_bytes, 64) | 64;
  for (const int k : layout.in_order()) {
    if (holds(runs, k))
      buffer_strides[k] = std::exchange(buffer_bytes, buffer_bytes * tile.extents[k]);
  }
}

void Transpose::choose_plane() {
  AxisList free;
  for (const int k : layout.in_order()) {
    if (tile.extents[k] > 1 && !(k == 0 && layout.starts_dense())) free.push_back(k);
  }
  const auto take = [&](AxisList& side, int k) {
    side.push_back(k);
    free.erase(std::find(free.begin(), free.end(), k));
  };
  const auto cells = [&](const AxisList& side) {
    int64_t count = 1;
    for (const int k : side) count *= tile.extents[k];
    return count;
  };
  const int64_t cell = layout.block_bytes();
  // Adds the axis that continues a side in memory, if the side is shorter than a cache line.
  const auto extend_across = [&] {
    for (const int k : free) {
      const int64_t first = layout.axes[across.empty() ? k : across[0]].in_stride;
      if (std::abs(first) != cell || layout.axes[k].in_stride != first * cells(across)) continue;
      if (!across.empty() && (cells(across) * cell >= 64 || holds(run, across[0]) || holds(run, k)))
        break;
      return take(across, k), true;
    }
    return false;
  };
  const auto extend_down = [&] {
    for (const int k : free) {
      if (!holds(run, k) || buffer_strides[k] != cells(down) * cell) continue;
      if (!down.empty() && cells(down) * cell >= 64) break;
      return take(down, k), true;
    }
    return false;
  };
  const bool has_down = extend_down();
  if (has_down && extend_across()) {
    while (extend_down() | extend_across()) continue;
  }
  const auto walk_down = [&] {
    ArrayLayout rows{layout.from, tile.extents, {}};
    for (const CopyAxis& axis : layout.axes) rows.strides.push_back(axis.in_stride);
    down_in = Walk(rows, AxisList(down.rbegin(), down.rend()));
  };
  walk_down();
  if (Block(plane(tile.extents.data(), true, nullptr, nullptr)).vectors == 0) {
    // Cells that move singly are in the cache, and only want long loops.
    free.insert(free.begin(), down.begin(), down.end());
    free.insert(free.begin(), across.begin(), across.end());
    across.clear();
    down.clear();
    const auto is_shorter = [&](int a, int b) {
      return std::min<int64_t>(tile.extents[a], 32) < std::min<int64_t>(tile.extents[b], 32);
    };
    for (AxisList* side : {&across, &down}) {
      if (!free.empty()) take(*side, *std::max_element(free.begin(), free.end(), is_shorter));
    }
    walk_down();
  }
  planes = free;
}

Plane Transpose::plane(const int64_t* extents, bool is_buffered, char* to, const char* from) const {
  const auto out_stride = [&](const AxisList& side) {
    return side.empty()  ? 0
           : is_buffered ? buffer_strides[side[0]]
                         : layout.axes[side[0]].out_stride;
  };
  Plane plane{to,
              from,
              from,
              layout.from.size * (layout.starts_dense() ? extents[0] : 1),
              1,
              across.empty() ? 0 : layout.axes[across[0]].in_stride,
              out_stride(across),
              1,
              &down_in,
              out_stride(down)};
  for (const int k : across) plane.across *= extents[k];
  for (const int k : down) plane.down *= extents[k];
  if (plane.across_in < 0) {
    if (from != nullptr) {
      plane.from += (plane.across - 1) * plane.across_in;
      plane.to += (plane.across - 1) * plane.across_out;
    }
    plane.across_in = -plane.across_in;
    plane.across_out = -plane.across_out;
  }
  return plane;
}

void Transpose::copy(const char* in, char* out) const {
  in += layout.in_offset;
  out += layout.out_offset;
  int64_t middle = 0;
  for (const CopyAxis& axis : layout.axes) middle += axis.extent / 2 * axis.out_stride;
  const bool streams =
      !run.empty() && worth_streaming(out + middle, layout.count() * layout.to.size);
  const bool is_buffered = rearranges && (needs_buffer || streams);
  const auto kernel = PYOPS_ACTIVE_KERNEL(copy_tiles);
  const int64_t bytes = layout.count() * std::max(layout.from.size, layout.to.size);
  parallel_for_with<char>(tile_count, bytes, is_buffered ? buffer_bytes + 63 : 0,
                          [&](int64_t begin, int64_t end, char* buffer) {
                            buffer += -reinterpret_cast<uintptr_t>(buffer) % 64;
                            kernel(*this, in, out, begin, end, buffer, streams);
                          });
}

}  // namespace pyops::cpu

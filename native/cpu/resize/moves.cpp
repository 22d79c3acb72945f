// The nearest method where it only moves cells.

#include <cstring>

#include "cpu/resize/tiles.h"

namespace pyops::cpu {
namespace {

constexpr int64_t kOutside = INT64_MIN;

// The offset in the source of each of some cells. It is kept while tiles have the same.
struct Offsets {
  std::vector<int64_t> of;
  bool has_outside = false;
  int64_t window = -1, first = 0;

  void find(const ResizeCall& call, const CropAxis& axis, int64_t own_window, Run cells) {
    if (!call.has_windows) own_window = 0;
    if (window == own_window && first == cells.first) return;
    window = own_window, first = cells.first, has_outside = false;
    const Stretch stretch = call.stretch(axis, window);
    const int64_t stride = call.input_stride(axis, window);
    of.clear();
    for (int64_t cell = cells.first; cell < cells.end; ++cell) {
      const Taps taps = stretch.taps_of(cell);
      of.push_back(taps.is_outside ? kOutside : taps.first * stride);
      has_outside |= taps.is_outside;
    }
  }
};

// One row of a tile. Each column has `count` pieces of `bytes`.
struct Row {
  const Offsets& columns;
  const CropAxis &x, &channels;
  int64_t channel_stride, count, bytes;

  // With kBytes 0 it takes any size. `from` is null if the whole row is outside.
  template <int kBytes>
  void move(const CropPlace& place, const char* from) const {
    const int64_t size = kBytes ? kBytes : bytes, step = x.window_stride;
    for (int64_t piece = 0; piece < count; ++piece) {
      char* to = place.out + piece * channels.window_stride;
      const char* constant = place.constant + piece * channels.constant_stride;
      const char* const cells = from ? from + piece * channel_stride : nullptr;
      if (from && !columns.has_outside) {
#pragma GCC unroll 4
        for (const int64_t offset : columns.of) std::memcpy(to, cells + offset, size), to += step;
        continue;
      }
      for (const int64_t offset : columns.of) {
        std::memcpy(to, from && offset != kOutside ? cells + offset : constant, size);
        to += step, constant += x.constant_stride;
      }
    }
  }

  auto mover() const {
    switch (bytes) {
      case 1: return &Row::move<1>;
      case 2: return &Row::move<2>;
      case 3: return &Row::move<3>;
      case 4: return &Row::move<4>;
      case 8: return &Row::move<8>;
      default: return &Row::move<0>;
    }
  }
};

}  // namespace

void move_tiles(const ResizeTiles& tiles, const ResizeCall& call, int64_t begin, int64_t end) {
  const CropAxis &channels = tiles.channels, &x = tiles.x, &y = tiles.y;
  const int64_t size = call.source_dtype.size, column_bytes = channels.length * size;
  const bool packs_channels = channels.length == 1 || channels.window_stride == size;
  Offsets columns, rows;
  for (int64_t number = begin; number < end; ++number) {
    const ResizeTile tile(tiles, number);
    const int64_t window = tile.result;
    columns.find(call, x, window, tile.columns);
    rows.find(call, y, window, tile.rows);
    CropPlace place(call, window);
    const char* from = call.input_of(window);
    tile.for_outer_axes(tiles, [&](const CropAxis& axis, int64_t cell) {
      place.move(axis, cell);
      const Taps taps = axis.cropped() ? call.stretch(axis, window).taps_of(cell)
                                       : Taps{{cell, cell + 1}, false, 0, 0};
      from =
          from && !taps.is_outside ? from + taps.first * call.input_stride(axis, window) : nullptr;
    });
    place.move(x, tile.columns.first);
    place.move(y, tile.rows.first);

    const int64_t channel_stride = call.input_stride(channels, window);
    const Row each{columns, x, channels, channel_stride, channels.length, size};
    const Row whole{columns, x, channels, 0, 1, column_bytes};
    const bool is_whole = packs_channels && channel_stride == size && !columns.has_outside;
    const bool repeats =
        packs_channels && x.window_stride == column_bytes && y.constant_stride == 0;
    for (size_t k = 0; k < rows.of.size(); ++k) {
      if (k > 0) place.move(y, 1);
      const char* const cells = from && rows.of[k] != kOutside ? from + rows.of[k] : nullptr;
      if (k > 0 && repeats && rows.of[k] == rows.of[k - 1]) {
        std::memcpy(place.out, place.out - y.window_stride, columns.of.size() * column_bytes);
      } else {
        const Row& row = is_whole && cells ? whole : each;
        (row.*row.mover())(place, cells);
      }
    }
  }
}

}  // namespace pyops::cpu

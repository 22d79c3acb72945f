// Cuts crop and crop_grad into tiles, and shares them among the threads.

#include "cpu/crop/crop.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/crop/rows.h"
#include "cpu/crop/sums.h"
#include "cpu/crop/tuning.h"
#include "cpu/runtime/pool.h"
#include "cpu/runtime/streaming.h"

namespace pyops::cpu {
namespace {

const KernelName kSegments{Device::cpu, "crop.segments"};
const KernelName kShuffles{Device::cpu, "crop.shuffles"};
const KernelName kSums{Device::cpu, "crop_grad.sums"};

// The cells of a result, and whether they are written past the caches, as only a dense one can be.
class Result {
 public:
  explicit Result(const CropLayout& layout) {
    const CropCall& call = layout.call;
    const bool gradient = layout.gradient;
    int64_t bytes = size_ = gradient ? call.source_dtype.size : call.window_dtype.size;
    const auto add = [&](int64_t cells, int64_t stride) {
      dense_ &= cells == 1 || stride == bytes;
      bytes *= cells;
    };
    for (const CropAxis& axis : layout.axes) {
      gradient ? add(axis.extent, axis.source_stride) : add(axis.length, axis.window_stride);
    }
    gradient ? add(call.source_count, call.source_step) : add(call.window_count, call.window_step);
    walk_.count = bytes / size_;
    walk_.steps = {{walk_.count, size_}};
  }

  int64_t bytes() const { return walk_.count * size_; }
  bool streams(const char* data) const { return dense_ && worth_streaming(walk_, data, size_); }

 private:
  Walk walk_;
  int64_t size_;
  bool dense_ = true;
};

// The size of the fewest equal parts of at most `most` cells, as a multiple of `unit`.
int64_t part_of(int64_t cells, int64_t most, int64_t unit) {
  return rounded_up(divide_up(cells, divide_up(cells, std::max(most, unit))), unit);
}

}  // namespace

CropRows::CropRows(const CropLayout& layout)
    : others(layout.axes),
      cast(layout.call.source_dtype, layout.call.window_dtype, layout.call.normalises),
      constant_cast(layout.call.constant.dtype, layout.call.window_dtype, layout.call.normalises) {
  const auto take = [&] {
    if (others.empty()) return CropAxis{};
    const CropAxis axis = others[0];
    others.erase(others.begin());
    return axis;
  };
  if (others.size() > 1 && !others[0].cropped() && others[0].length <= kMostPixelCells) {
    inner = take();
  }
  line = take();
  walk = take();

  const int64_t in = layout.call.source_dtype.size;
  const int64_t out = layout.call.window_dtype.size;
  const int64_t widest = std::max<int64_t>({in, out,
                                            !cast.computes()   ? 1
                                            : cast.in_double() ? 8
                                                               : 4});
  const int64_t room = kCropPieceBytes / (widest * inner.length);
  const auto steps = [](const CropAxis& axis, int64_t bytes) {
    return axis.length == 1 || axis.window_stride == bytes;
  };
  dense_pieces = steps(inner, out) && steps(line, inner.length * out);
  const bool joins_rows = !dense_pieces || steps(walk, line.length * inner.length * out);
  // Pieces of a row begin at whole vectors.
  piece_cells = line.length <= room ? line.length : room >= 16 ? room / 16 * 16 : room;
  piece_rows = joins_rows ? std::clamp<int64_t>(room / line.length, 1, walk.length) : 1;

  const int64_t spacing = std::clamp<int64_t>(std::abs(line.source_stride), 1, 1 << 10);
  const int64_t most = std::min(kCropTileCells / inner.length, kCropTileSourceBytes / spacing);
  tile_cells = part_of(line.length, most, piece_cells);
  tile_rows = part_of(walk.length, most / line.length, piece_rows);
  chunks = divide_up(line.length, tile_cells);
  bands = divide_up(walk.length, tile_rows);
  window_tiles = chunks * bands;
  for (const CropAxis& axis : others) window_tiles *= axis.length;

  const int64_t row_cells = inner.length * line.length;
  const bool moves_as_blocks = inner.length == 1
                                   ? in >= 16 || (in >= 4 && std::abs(line.source_stride) == in)
                                   : inner.source_stride == in && inner.length * in >= 16;
  shuffles = !moves_as_blocks && row_cells <= kCropTileCells / in &&
             layout.result_cells() / row_cells >= kLeastShuffledRows &&
             (piece_cells == line.length || piece_cells % 16 == 0);
}

CropSumTiles::CropSumTiles(const CropLayout& layout) : axes(layout.axes), grid(layout) {
  if (axes.size() == 1) axes.emplace_back();
  const int rank = axes.size();
  const int64_t room = kSumTileBytes / layout.call.source_dtype.sum_size();
  int64_t cells = 1;
  while (cut + 1 < rank && cells * axes[cut].extent <= room) cells *= axes[cut++].extent;
  band_cells = part_of(axes[cut].extent, room / cells, 1);
  source_tiles = bands = divide_up(axes[cut].extent, band_cells);
  dense = true;
  cells = 1;
  for (int k = 0; k < rank; ++k) {
    sum_strides.push_back(k <= cut ? cells : 0);
    if (k > cut) {
      source_tiles *= axes[k].extent;
    } else {
      dense &=
          axes[k].extent == 1 || axes[k].source_stride == cells * layout.call.source_dtype.size;
      cells *= axes[k].extent;
    }
  }
}

KernelPointer plan_crop(const CropLayout& layout) {
  const CropRows rows(layout);
  const auto run = [layout, rows, result = Result(layout)](char* const* operands, const Context&) {
    const BoundCrop bound(layout, operands);
    const CropCall& call = bound.call;
    const auto kernel = PYOPS_WIDEST_KERNEL(crop_tiles);
    const bool streams = result.streams(call.windows);
    parallel_for(call.window_count * rows.window_tiles, result.bytes(),
                 [&](int64_t begin, int64_t end) { kernel(rows, call, begin, end, streams); });
  };
  return named_kernel(rows.shuffles ? kShuffles : kSegments, run);
}

KernelPointer plan_crop_grad(const CropLayout& layout) {
  const auto run = [layout, tiles = CropSumTiles(layout), result = Result(layout)](
                       char* const* operands, const Context&) {
    const BoundCrop bound(layout, operands);
    const CropCall& call = bound.call;
    Groups groups;
    if (!call.one_to_one()) {
      groups = Groups(tiles.grid.buckets, [&](auto take) {
        for (int64_t k = 0; k < call.window_count; ++k) take(tiles.grid.bucket_of(call, k), k);
      });
    }
    const auto kernel = PYOPS_ACTIVE_KERNEL(sum_crop_tiles);
    const bool streams = result.streams(call.source);
    parallel_for(
        call.source_count * tiles.source_tiles, result.bytes(),
        [&](int64_t begin, int64_t end) { kernel(tiles, call, groups, begin, end, streams); });
  };
  return named_kernel(kSums, run);
}

}  // namespace pyops::cpu

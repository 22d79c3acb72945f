// resize for any windows and ratios: shrinking, the gradient of growing, and crops that normalise.
//
// A block owns some columns, rows and channels of a few planes of one window, and makes a few quads
// at a time. A quad is four rows of the result.
//
// First a thread owns a vector of the input's cells, and for each row of a quad sums the input's
// rows. It leaves each cell's four sums side by side in shared memory. Then a thread owns one cell
// of the result's row, sums its taps for the whole quad at once, and finishes and stores the four.

#include <algorithm>

#include "cuda/resize/tile.cuh"
#include "cuda/runtime/runtime.h"

namespace pyops::cuda {
namespace {

// An unsigned cell is used as the denormal float that has its bits, which needs no conversion. The
// weights make up for that.
constexpr double kRowScale = 0x1p100, kColumnScale = 0x1p49;

// The first step, in vectors of kWidth cells.
template <class In, int kWidth, bool kHasDepth>
class RowSums {
  using Real = typename Tile<In>::Real;
  using Quad = typename Tile<In>::Quad;
  using Task = typename Tile<In>::Task;
  using Vector = Word<kWidth * sizeof(In)>;

  static constexpr int kTaps = sizeof(Vector) < 8 ? 4 : 2;  // that are loaded at once

 public:
  static __device__ __noinline__ void make(int side, int quads) {
    Tile<In>& tile = Tile<In>::own();
    for (uint32_t item = threadIdx.x; item < quads * tile.vectors.divisor; item += kBlockThreads) {
      uint32_t quad = item;
      const uint32_t cell = tile.vectors.split(quad) * kWidth;
      const Task& task = tile.tasks[side][quad];
      const char* from = task.input + cell * sizeof(In);
      if (!tile.is_one_run) {
        from = task.input + cell / tile.channels * tile.column_stride +
               cell % tile.channels * tile.channel_stride;
      }
      RowSums own;
#pragma unroll 1
      for (int layer = 0; layer < (kHasDepth ? tile.layers : 1);
           ++layer, from += tile.depth_stride) {
        own.add_rows(task, from, tile.row_stride,
                     kHasDepth ? tile.depth_weights[layer * kQuadRows] : 1);
      }
#pragma unroll
      for (int k = 0; k < kWidth; ++k) tile.sum_at(item * kWidth + k) = own.sums_[k];
    }
  }

 private:
  __device__ __forceinline__ void add_rows(const Task& task, const char* from, int32_t stride,
                                           Real scale) {
    const auto firsts = task.firsts, counts = task.counts;
    const int (&each)[kQuadRows] = counts.cells;
    const int most = max(max(each[0], each[1]), max(each[2], each[3]));
    const int least = min(min(each[0], each[1]), min(each[2], each[3]));
    const Quad* weights = task.weights;
    int tap = 0;
#pragma unroll 1
    for (; tap + kTaps <= least; tap += kTaps, weights += kTaps) {
      add(from, stride, firsts.cells, weights, scale, kTaps, [](int, int) { return true; });
    }
#pragma unroll 1
    for (; tap < most; tap += kTaps, weights += kTaps) {
      add(from, stride, firsts.cells, weights, scale, most - tap,
          [&](int t, int r) { return tap + t < task.counts.cells[r]; });
    }
  }

  template <class Has>
  __device__ __forceinline__ void add(const char*& from, int32_t stride,
                                      const int (&firsts)[kQuadRows], const Quad* weights,
                                      Real scale, int taps, Has has) {
    Vector loaded[kTaps][kQuadRows];
#pragma unroll
    for (int t = 0; t < kTaps; ++t, from = stepped(from, 1, stride)) {
#pragma unroll
      for (int r = 0; r < kQuadRows; ++r) {
        loaded[t][r] =
            load_if(has(t, r), reinterpret_cast<const Vector*>(stepped(from, firsts[r], stride)));
      }
    }
    __syncwarp(__activemask());  // or the compiler waits for each load before it starts the next
#pragma unroll
    for (int t = 0; t < kTaps; ++t) {
      if (t > 0 && t >= taps) break;
      const Quad weight = weights[t];
#pragma unroll
      for (int r = 0; r < kQuadRows; ++r) {
#pragma unroll
        for (int k = 0; k < kWidth; ++k)
          sums_[k].cells[r] += weight.cells[r] * scale * cell_of(loaded[t][r], k);
      }
    }
  }

  static __device__ __forceinline__ Real cell_of(Vector vector, int k) {
    if constexpr (std::is_same_v<In, uint8_t> && kWidth == 4) {
      return __uint_as_float(__byte_perm(vector, 0, 0x4440 + k));
    } else if constexpr (std::is_same_v<In, BFloat16> && kWidth == 4) {
      const uint32_t pair = k < 2 ? vector.x : vector.y;
      return __uint_as_float(k % 2 == 0 ? pair << 16 : pair & 0xffff0000);
    } else if constexpr (std::is_unsigned_v<In>) {
      return __uint_as_float(bit_cast<Pack<In, kWidth>>(vector).cells[k]);
    } else {
      return number_cast<Real>(bit_cast<Pack<In, kWidth>>(vector).cells[k]);
    }
  }

  Quad sums_[kWidth] = {};
};

// The second step. A thread keeps its cell, or the three of a pixel, and takes every few quads.
template <class In, class Out, int kChannels>
class ColumnSums {
  using Real = typename Tile<In>::Real;
  using Quad = typename Tile<In>::Quad;
  using Task = typename Tile<In>::Task;

 public:
  static __device__ __noinline__ void make(int side, int quads) {
    Tile<In>& tile = Tile<In>::own();
    const uint32_t row_threads = tile.row_threads.divisor;
    uint32_t team = threadIdx.x, teams = kBlockThreads;
    uint32_t cell = tile.row_threads.split(team);
    tile.row_threads.split(teams);
    teams = max(teams, 1);
    const int channels = kChannels > 1 ? kChannels : tile.channels;
#pragma unroll 1
    for (; cell < row_threads && team < teams; cell += kBlockThreads) {
      uint32_t column = cell, channel = 0;
      if (kChannels == 1 && channels > 1) {
        channel = tile.inner.split(column);
        if (tile.channels_first) column ^= channel, channel ^= column, column ^= channel;
      }
      const int2 taps = tile.column_taps_of[column];
      column += tile.first_column;
      const Real* const weights =
          stepped(tile.near_column_weights + column % kColumnGroup, int(column) & -kColumnGroup,
                  tile.column_taps * sizeof(Real));
#pragma unroll 1
      for (int quad = team; quad < quads; quad += teams) {
        ColumnSums own;
        own.add(tile, quad * tile.cells + taps.x * channels + channel + tile.skew, channels,
                weights, taps.y);
        own.store(tile, tile.tasks[side][quad], column, channel, taps.y < 0);
      }
    }
  }

 private:
  __device__ __forceinline__ void add(Tile<In>& tile, uint32_t place, int step, const Real* weights,
                                      int taps) {
#pragma unroll(kChannels > 1 ? 1 : 2)
    for (; taps > 0; --taps, place += step, weights += kColumnGroup) {
      const Real weight = *weights;
#pragma unroll
      for (int k = 0; k < kChannels; ++k) {
        const Quad term = tile.sum_at(place + k);
#pragma unroll
        for (int r = 0; r < kQuadRows; ++r) sums_[k].cells[r] += weight * term.cells[r];
      }
    }
  }

  // Keeps integers in their range, fills what is outside, and normalises.
  __device__ __forceinline__ void store(const Tile<In>& tile, const Task& task, int column,
                                        int channel, bool is_outside) {
    if constexpr (std::is_integral_v<In>) {
      constexpr int kMost = std::make_unsigned_t<In>(-1) >> std::is_signed_v<In>;
      for_sums([](Real& sum, int, int) {
        sum = fminf(fmaxf(sum, std::is_signed_v<In> ? ~kMost : 0), kMost);
      });
    }
    if (tile.has_outside) {
      for_sums([&](Real& sum, int k, int r) {
        if (is_outside || tile.is_outside || task.counts.cells[r] < 0)
          sum = tile.constants[channel + k];
      });
    }
    if (tile.normalises) {
      for_sums([&](Real& sum, int k, int) {
        sum = (sum - tile.means[channel + k]) * tile.scales[channel + k];
      });
    }
    const int32_t row_stride = tile.result_row_stride, channel_stride = tile.result_channel_stride;
    char* const to =
        stepped(stepped(task.result, column, tile.result_column_stride), channel, channel_stride);
    const int rows = task.rows;
    for_sums([&](Real& sum, int k, int r) {
      char* const own = k == 0 ? to : stepped(to, k, channel_stride);
      store_if(r == 0 || r < rows,
               reinterpret_cast<Out*>(r == 0 ? own : stepped(own, r, row_stride)), rounded(sum));
    });
  }

  template <class Visit>
  __device__ __forceinline__ void for_sums(Visit visit) {
#pragma unroll
    for (int k = 0; k < kChannels; ++k) {
#pragma unroll
      for (int r = 0; r < kQuadRows; ++r) visit(sums_[k].cells[r], k, r);
    }
  }

  static __device__ __forceinline__ Out rounded(Real value) {
    if constexpr (std::is_integral_v<Out>) {
      return __float_as_uint(value + 0x1.8p23f);  // the sum rounds, and has the integer's low bits
    } else {
      return number_cast<Out>(value);
    }
  }

  Quad sums_[kChannels] = {};
};

template <class In, int kChannels>
__device__ __forceinline__ void sum_columns(DType dtype, int side, int quads) {
  if constexpr (sizeof(In) == 8) {
    ColumnSums<In, double, kChannels>::make(side, quads);
  } else if (dtype.kind == Kind::bfloat) {
    ColumnSums<In, BFloat16, kChannels>::make(side, quads);
  } else if (dtype.kind == Kind::real) {
    dtype.size == 2 ? ColumnSums<In, Half, kChannels>::make(side, quads)
                    : ColumnSums<In, float, kChannels>::make(side, quads);
  } else if constexpr (std::is_integral_v<In>) {
    ColumnSums<In, In, kChannels>::make(side, quads);
  }
}

// Only bytes come as pixels often enough to pay for more code.
template <class In>
__device__ __forceinline__ bool takes_pixels() {
  return sizeof(In) == 1 && Tile<In>::own().channels == 3;
}

// Returns where the weights of some cells are now: in shared memory if they fit there from `used`
// on.
template <class In, class T>
__device__ __forceinline__ const T* staged(const T* all, Run cells, Run slots, int group, int taps,
                                           int& used) {
  Tile<In>& tile = Tile<In>::own();
  const int64_t cell_bytes = taps * sizeof(typename Tile<In>::Real);
  const int64_t first = max(cells.first, slots.first) & -group,
                end = (min(cells.end, slots.end) + group - 1) & -group;
  const int64_t count = (end - first) * cell_bytes / 16;
  if (count <= 0 || used + count > kTileTableBytes / 16) return all;
  const auto* const from =
      reinterpret_cast<const uint4*>(reinterpret_cast<const char*>(all) + first * cell_bytes);
  uint4* const to = tile.tables + used;
  for (int k = threadIdx.x; k < count; k += kBlockThreads) to[k] = __ldg(from + k);
  used += count;
  return reinterpret_cast<const T*>(reinterpret_cast<const char*>(to) - first * cell_bytes);
}

// Readies the tile for its next columns.
template <class In>
__device__ __noinline__ void enter_columns() {
  Tile<In>& tile = Tile<In>::own();
  const int first = tile.first_column, columns = min(tile.most_columns, tile.end_column - first);
  int2 taps = make_int2(0, 0);
  if (threadIdx.x < columns)
    taps = make_int2(__ldg(tile.column_firsts + first + threadIdx.x),
                     __ldg(tile.column_counts + first + threadIdx.x));
  int used = 0;
  const auto* const rows =
      staged<In>(tile.row_weights, {0, tile.rows}, tile.row_slots, kQuadRows, tile.row_taps, used);
  const auto* const weights = staged<In>(tile.column_weights, {first, first + columns},
                                         tile.column_slots, kColumnGroup, tile.column_taps, used);
  tile.column_taps_of[threadIdx.x] = taps;
  if (taps.y > 0) atomicMin(&tile.first_read, taps.x), atomicMax(&tile.end_read, taps.x + taps.y);
  __syncthreads();
  if (threadIdx.x == 0) {
    const int first_read = min(tile.first_read, tile.end_read), channels = tile.channels;
    const int width = tile.reads_vectors ? tile.kCells : 1;
    const int skew = tile.is_one_run ? uint32_t(first_read) * channels % width : 0;
    tile.columns = columns, tile.first_read = first_read;
    tile.cells =
        min(((tile.end_read - first_read) * channels + skew + width - 1) & -width, tile.kSums);
    tile.skew = skew - uint32_t(first_read) * channels;
    tile.vectors = SmallDivider(max(tile.cells / width, 1));
    tile.row_threads = SmallDivider(takes_pixels<In>() ? columns : columns * channels);
    tile.inner = SmallDivider(tile.channels_first ? columns : channels);
    tile.near_row_weights = rows, tile.near_column_weights = weights;
  }
  __syncthreads();
}

// The last warp lists the quads of a pass, which are counted through all planes.
template <class In>
__device__ __forceinline__ void list_tasks(const TileArgs& args, int side, int first, int count) {
  Tile<In>& tile = Tile<In>::own();
  const int lane = kBlockThreads - 1 - threadIdx.x;
  if (lane >= count) return;
  uint32_t plane = first + lane;
  const int quad = tile.quads.split(plane), row = quad * kQuadRows;
  const int skew = tile.skew + uint32_t(tile.first_read) * tile.channels;
  tile.tasks[side][lane] = {
      tile.row_firsts[quad],
      tile.row_counts[quad],
      tile.input + plane * tile.plane_stride + tile.first_read * tile.column_stride -
          skew * int{sizeof(In)},
      tile.near_row_weights + quad * tile.row_taps,
      tile.result + plane * args.plane_stride + int64_t{row} * args.row_stride,
      tile.rows - row};
}

template <class In, bool kHasDepth>
__global__ void __launch_bounds__(kBlockThreads, 4)
    resize_tiles(const __grid_constant__ TileArgs args) {
  static_assert(kMostTileColumns == kBlockThreads);
  Tile<In>& tile = Tile<In>::own();
  if (threadIdx.x < kWarpThreads) find_tile<In>(args);
  while (true) {
    if (threadIdx.x == 0) tile.first_read = INT32_MAX, tile.end_read = 0;
    __syncthreads();
    if (tile.first_column >= tile.end_column) return;
    enter_columns<In>();
    const int all = tile.quads.divisor * tile.planes,
              at_once = min(tile.kSums / max(tile.cells, 1), kMostPassQuads);
    list_tasks<In>(args, 0, 0, min(at_once, all));
    __syncthreads();
    for (int first = 0, side = 0; first < all; first += at_once, side ^= 1) {
      const int quads = min(at_once, all - first);
      list_tasks<In>(args, side ^ 1, first + quads, min(at_once, all - first - quads));
      if (tile.cells > 0) {
        tile.reads_vectors ? RowSums<In, Tile<In>::kCells, kHasDepth>::make(side, quads)
                           : RowSums<In, 1, kHasDepth>::make(side, quads);
      }
      __syncthreads();
      takes_pixels<In>()
          ? sum_columns<In, sizeof(In) == 1 ? 3 : 1>(args.call.result_dtype(), side, quads)
          : sum_columns<In, 1>(args.call.result_dtype(), side, quads);
      __syncthreads();
    }
    if (threadIdx.x == 0) tile.first_column += tile.columns;
  }
}

// Words of one or two bytes that are only moved pass through a float unchanged.
template <bool kHasDepth>
void (*kernel_for(const ResizeCall& call))(TileArgs) {
  DType in = call.input_dtype(), out = call.result_dtype();
  if (call.moves) in.kind = out.kind = Kind::unsigned_integer;
  const bool to_float = out.is_float() && out.size <= 4 && in.size <= 4;
  if (in.swapped || out.swapped || (in != out && !to_float)) return nullptr;
  if (in.is_float()) {
    return visit_float(
        in, [](auto tag) { return &resize_tiles<typename decltype(tag)::type, kHasDepth>; });
  }
  return in == dtype_of<uint8_t>()    ? resize_tiles<uint8_t, kHasDepth>
         : in == dtype_of<uint16_t>() ? resize_tiles<uint16_t, kHasDepth>
         : in == dtype_of<int16_t>()  ? resize_tiles<int16_t, kHasDepth>
                                      : nullptr;
}

// Whether 32 bits count the cells of an axis, and the strides that the kernel keeps so.
bool is_narrow(const ResizeLayout& layout) {
  const ResizeCall shapes = layout.call();
  int64_t largest = 0;
  for (const CropAxis& axis : layout.crop.axes)
    largest = std::max({largest, axis.length, axis.extent});
  for (const int64_t stride :
       shapes.gradient ? Shape{layout.y.window_stride} : layout.crop.source_strides(layout.y)) {
    largest = std::max(largest, std::abs(stride));
  }
  for (const CropAxis& axis : {layout.x, layout.y, layout.channels}) {
    largest = std::max(largest, std::abs(shapes.result_stride(axis)));
  }
  return largest <= INT32_MAX / 2;
}

}  // namespace

std::optional<ResizeWay> plan_tiles(const ResizeLayout& layout) {
  const ResizeCall shapes = layout.call();
  const auto kernel = layout.depths.empty() ? kernel_for<false>(shapes) : kernel_for<true>(shapes);
  std::vector<CropAxis> planes = layout.planes;
  if (kernel == nullptr || !layout.has_even_values() || planes.size() > 1 + kMostOtherAxes ||
      !is_narrow(layout))
    return {};
  planes.resize(1 + kMostOtherAxes);

  // A row's ends are aligned, and rounding may add a tap.
  TileArgs args{};
  const DType dtype = shapes.input_dtype();
  const int64_t channels = layout.channels.length;
  args.tile_channels = std::min<int64_t>(channels, kMostTileChannels);
  const int most_read = (kTileQuads / (dtype.size == 8 ? 2 : 1) - 6) / args.tile_channels - 1;
  if (!shapes.has_extent && layout.usual_taps(layout.x) >= most_read) return {};
  WeightTables& tables = args.tables = WeightTables(layout, most_read, dtype.size == 8);
  if (shapes.moves || dtype.kind == Kind::unsigned_integer)
    tables.scales[0] = kColumnScale, tables.scales[1] = kRowScale;

  const auto even = [](int64_t all, int64_t most) {
    return divide_up(all, divide_up(all, std::max<int64_t>(most, 1)));
  };
  args.columns = shapes.result_cells(layout.x), args.rows = shapes.result_cells(layout.y);
  int64_t most_columns = kMostTileColumns;
  while (!shapes.has_extent && layout.usual_taps(layout.x, most_columns) > most_read)
    most_columns = most_columns * 7 / 8;
  args.tile_columns = even(args.columns, most_columns);
  args.channel_tiles = Divider<uint32_t>(divide_up(channels, args.tile_channels));
  args.column_tiles = Divider<uint32_t>(divide_up(args.columns, args.tile_columns));
  args.depths = Divider<uint32_t>(shapes.result_cells(tables.axes[2].axis));
  const int64_t sheets =
      layout.crop.result_cells() / (channels * args.columns * args.rows) * shapes.window_count;
  const int64_t strips = sheets * args.channel_tiles.divisor * args.column_tiles.divisor;
  const int64_t band = std::clamp<int64_t>(args.rows / divide_up(kEnoughTiles, strips),
                                           kLeastTileRows, kMostTileRows);
  args.tile_rows = rounded_up(even(args.rows, band), kQuadRows);
  args.row_tiles = Divider<uint32_t>(divide_up(args.rows, args.tile_rows));

  // A plane that has values of its own is a tile by itself.
  const int64_t bands = strips * args.row_tiles.divisor;
  args.tile_planes =
      even(planes[0].length,
           planes[0].has_own_values() ? 1 : std::min(bands / kEnoughTiles, kMostTilePlanes));
  args.plane_tiles = Divider<uint32_t>(divide_up(planes[0].length, args.tile_planes));
  const int64_t blocks = bands / planes[0].length * args.plane_tiles.divisor;
  if (blocks > INT32_MAX) return {};
  args.channels = layout.channels, args.plane = planes[0];
  for (int k = 0; k < kMostOtherAxes; ++k) {
    args.others[k] = planes[k + 1], args.other_cells[k] = Divider<uint32_t>(planes[k + 1].length);
  }
  args.plane_stride = shapes.result_stride(planes[0]),
  args.row_stride = shapes.result_stride(layout.y);
  args.column_stride = shapes.result_stride(layout.x),
  args.channel_stride = shapes.result_stride(layout.channels);

  const ResizeWay rest = shapes.has_extent ? plan_cells(layout, tables) : ResizeWay{};
  const auto run = [=](const ResizeCall& call, const Context& context) {
    TileArgs own = args;
    own.call = call;
    own.tables.data = static_cast<char*>(context.scratch);
    own.tables.fill(call, context);
    launch(kernel, {blocks, kBlockThreads}, context.stream, own);
    if (rest.run) rest.run(call, context);
  };
  return ResizeWay{run, checked_multiply(tables.count, tables.bytes, "the size of the weights")};
}

}  // namespace pyops::cuda

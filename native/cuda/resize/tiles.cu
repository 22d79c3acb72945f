// resize for any windows and ratios: shrinking, the gradient of growing, and crops that normalise.
//
// A block owns some columns, rows and channels of a few planes of one window, and makes a few quads
// at a time. A quad is four rows of the result. tile_sums.cuh has the arithmetic.

#include <algorithm>

#include "cuda/resize/tile_sums.cuh"
#include "cuda/runtime/runtime.h"

namespace pyops::cuda {
namespace {

// Returns where the weights of some cells are now: in shared memory if they fit there from `used`
// on.
template <class In, class T>
__device__ __forceinline__ const T* staged(const T* all, Run cells, Run slots, int group,
                                           int64_t cell_bytes, int& used) {
  Tile<In>& tile = Tile<In>::own();
  const int64_t first = max(cells.first, slots.first) & -group,
                end = (min(cells.end, slots.end) + group - 1) & -group;
  const int64_t count = (end - first) * cell_bytes / 16;
  if (count <= 0 || used + count > int{sizeof tile.tables / 16}) return all;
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
  using Real = typename Tile<In>::Real;
  Tile<In>& tile = Tile<In>::own();
  const int first = tile.first_column, columns = min(tile.most_columns, tile.end_column - first);
  int2 taps = make_int2(0, 0);
  if (threadIdx.x < columns)
    taps = make_int2(__ldg(tile.column_firsts + first + threadIdx.x),
                     __ldg(tile.column_counts + first + threadIdx.x));
  int used = 0;
  const auto* const rows = staged<In>(tile.row_weights, {0, tile.rows}, tile.row_slots, kQuadRows,
                                      int64_t{tile.row_taps} * RowTaps<Real>::kWeightBytes, used);
  const auto* const weights =
      staged<In>(tile.column_weights, {first, first + columns}, tile.column_slots, kColumnGroup,
                 tile.column_taps * sizeof(Real), used);
  tile.column_taps_of[threadIdx.x] = taps;
  if (taps.y > 0) atomicMin(&tile.first_read, taps.x), atomicMax(&tile.end_read, taps.x + taps.y);
  __syncthreads();
  if (threadIdx.x == 0) {
    const int first_read = min(tile.first_read, tile.end_read), channels = tile.channels;
    const int read = (tile.end_read - first_read) * channels;
    tile.has_runs = tile.is_aligned || (tile.is_one_run && read >= tile.kCells);
    const int width = tile.has_runs ? tile.kCells : 1;
    const int skew =
        tile.is_aligned && tile.is_one_run ? uint32_t(first_read) * channels % width : 0;
    tile.columns = columns, tile.first_read = first_read, tile.last_cells = read - width;
    tile.cells = min((read + skew + width - 1) & -width, tile.kSums);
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
  auto& task = tile.tasks[side][lane];
  task.input = tile.input + plane * tile.plane_stride + tile.first_read * tile.column_stride -
               skew * int{sizeof(In)};
  task.taps = tile.near_row_weights + int64_t{quad} * (tile.row_taps / tile.row_weights->kTaps);
  task.result = tile.result + plane * args.plane_stride + int64_t{row} * args.row_stride;
  task.rows = min(tile.rows - row, kQuadRows);
  const auto counts = tile.row_counts[quad];
  int most = 0, outside = 0;
  for (int r = 0; r < kQuadRows; ++r)
    most = max(most, counts.cells[r]), outside |= (counts.cells[r] < 0) << r;
  task.tap_count = most, task.outside_rows = outside;
}

template <class In, bool kHasDepth>
__global__ void __launch_bounds__(kBlockThreads, sizeof(In) == 1 ? kByteTileBlocks : 4)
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
      sum_rows<In, kHasDepth>(side, quads);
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
  args.tile_planes = even(
      planes[0].length,
      planes[0].has_own_values() ? 1 : std::min(bands / kEnoughTilesOfPlanes, kMostTilePlanes));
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

#pragma once

// What a block of the tiles knows of its tile, and how it finds that out. It stays in shared
// memory, so that each step has all of a thread's registers to itself.

#include "core/divider.h"
#include "cuda/resize/kernels.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {

constexpr int kMostOtherAxes = 2;

struct TileArgs {
  ResizeCall call;
  WeightTables tables;
  CropAxis channels, plane, others[kMostOtherAxes];
  int32_t columns, rows;  // of the result
  int32_t tile_channels, tile_columns, tile_rows, tile_planes;
  int64_t plane_stride;  // these are the result's
  int32_t row_stride, column_stride, channel_stride;

  // A block's number counts these, from the fastest, and then the windows.
  Divider<uint32_t> channel_tiles, column_tiles, row_tiles, depths, plane_tiles,
      other_cells[kMostOtherAxes];
};

template <class In>
struct Tile {
  using Real = std::conditional_t<sizeof(In) == 8, double, float>;
  using Quad = Pack<Real, kQuadRows>;
  using Integers = Pack<int, kQuadRows>;

  static constexpr int kCells = sizeof(In) == 8 ? 2 : 4;  // of a vector
  static constexpr int kSums = kTileQuads * sizeof(float) / sizeof(Real);

  // One quad of a pass.
  struct alignas(16) Task {
    const char* input;
    const RowTaps<Real>* taps;
    char* result;
    int tap_count;
    uint8_t rows, outside_rows;  // a count, and bits
  };

  Quad sums[kSums];
  uint4 tables[(sizeof(In) == 1 ? kByteTileTableBytes : kTileTableBytes) / sizeof(uint4)];
  Task tasks[2][kMostPassQuads];  // of this pass and the next
  Real constants[kMostTileChannels], means[kMostTileChannels], scales[kMostTileChannels];

  // The input, and its strides.
  const char* input;
  int64_t plane_stride, depth_stride, column_stride, channel_stride;
  int32_t row_stride;
  bool is_one_run;  // the cells of a row are all neighbours
  bool is_aligned;  // for vectors

  // The result, likewise.
  char* result;
  int32_t result_row_stride, result_column_stride, result_channel_stride;
  bool channels_first, normalises, has_outside, is_outside;

  int channels, planes, rows, first_column, end_column, most_columns;
  SmallDivider quads;  // of a plane

  // The window's tables. Those of the rows begin at the tile's first.
  const Integers* row_counts;
  const RowTaps<Real>* row_weights;
  const int *column_firsts, *column_counts;
  const Real *column_weights, *depth_weights;
  int row_taps, column_taps, layers;
  Run row_slots, column_slots;  // the cells that have weights

  // The columns that are made now, and what they read. Their tables are in `tables` if they fit.
  int columns, first_read, end_read;
  int cells;            // of a row of the input
  bool has_runs;        // a thread sums a vector of them at once
  uint32_t last_cells;  // the first of the last so many that are read
  uint32_t skew;
  SmallDivider vectors, row_threads, inner;
  const RowTaps<Real>* near_row_weights;
  const Real* near_column_weights;
  int2 column_taps_of[kMostTileColumns];  // the first, and the count

  static __device__ __forceinline__ Tile& own() {
    __shared__ Tile tile;
    return tile;
  }

  // Spreads the quads over the banks, whether a warp steps by 1, 2, 4 or 8.
  __device__ __forceinline__ Quad& sum_at(uint32_t place) {
    const uint32_t bytes = place * sizeof(Quad);
    return *reinterpret_cast<Quad*>(reinterpret_cast<char*>(sums) +
                                    (bytes ^ (bytes >> 3 & 7 * sizeof(Quad))));
  }
};

// The first warp finds the tile. Its lanes read the values of the channels.
template <class In>
__device__ __forceinline__ void find_tile(const TileArgs& args) {
  using Real = typename Tile<In>::Real;
  Tile<In>& tile = Tile<In>::own();
  const ResizeCall& call = args.call;
  const AxisTable &x = args.tables.axes[0], &y = args.tables.axes[1], &z = args.tables.axes[2];
  uint32_t window = blockIdx.x;
  const int first_channel = args.channel_tiles.split(window) * args.tile_channels;
  const int first_column = args.column_tiles.split(window) * args.tile_columns;
  const int first_row = args.row_tiles.split(window) * args.tile_rows;
  const int depth = args.depths.split(window);
  const int64_t first_plane = int64_t{args.plane_tiles.split(window)} * args.tile_planes;
  const int64_t cells[] = {args.other_cells[0].split(window), args.other_cells[1].split(window)};
  const char* const table = args.tables.of(window);
  const auto* const heads = reinterpret_cast<const AxisHead*>(table);
  if (!args.tables.holds(window)) return void(tile.first_column = tile.end_column = 0);
  const int first_layer = reinterpret_cast<const int*>(table + z.firsts)[depth];
  const int layers = reinterpret_cast<const int*>(table + z.counts)[depth];
  const bool has_outside = heads[0].has_outside | heads[1].has_outside | heads[2].has_outside;
  const int channels = lesser<int64_t>(args.tile_channels, args.channels.length - first_channel);

  const char* input = call.input_of(window);
  char* result = call.result_at(window) + depth * call.result_stride(z.axis) +
                 int64_t{first_row} * args.row_stride;
  CropPlace place(call, window);
  const auto move = [&](const CropAxis& axis, int64_t count) {
    input += count * call.input_stride(axis, window), result += count * call.result_stride(axis);
    place.move(axis, count);
  };
  move(args.channels, first_channel), move(args.plane, first_plane);
  move(args.others[0], cells[0]), move(args.others[1], cells[1]);
  if (const int lane = threadIdx.x; lane < channels) {
    const DType word{Kind::unsigned_integer, false, sizeof(In)};
    place.move(args.channels, lane);
    if (has_outside)
      tile.constants[lane] = read_real(place.constant, call.moves ? word : call.constant.dtype);
    tile.means[lane] = call.mean.real<Real>(place.mean);
    tile.scales[lane] = 1 / call.std.real<Real>(place.std);
  }
  if (threadIdx.x > 0) return;

  tile.plane_stride = call.input_stride(args.plane, window);
  tile.depth_stride = call.input_stride(z.axis, window);
  tile.row_stride = call.input_stride(y.axis, window);
  tile.column_stride = call.input_stride(x.axis, window);
  tile.channel_stride = call.input_stride(args.channels, window);
  tile.input = input + first_layer * tile.depth_stride;
  tile.result = result, tile.result_row_stride = args.row_stride;
  tile.result_column_stride = args.column_stride, tile.result_channel_stride = args.channel_stride;
  tile.channels_first = abs(args.channel_stride) > abs(args.column_stride),
  tile.normalises = call.normalises;

  // Vectors are read if each is aligned, and lies inside the row.
  const bool has_channels = channels == 1 || tile.channel_stride == sizeof(In);
  tile.is_one_run = has_channels && tile.column_stride == channels * int{sizeof(In)};
  const uint64_t bits = reinterpret_cast<uintptr_t>(input) | tile.row_stride | tile.depth_stride |
                        tile.plane_stride |
                        (tile.is_one_run ? heads[0].read_cells * tile.column_stride
                                         : tile.column_stride | channels * sizeof(In));
  tile.is_aligned = has_channels && bits % (tile.kCells * sizeof(In)) == 0;

  const int columns = min(args.tile_columns, args.columns - first_column);
  tile.channels = channels;
  tile.planes = lesser<int64_t>(args.tile_planes, args.plane.length - first_plane);
  tile.rows = min(args.tile_rows, args.rows - first_row);
  tile.quads = SmallDivider((tile.rows + kQuadRows - 1) / kQuadRows);
  tile.first_column = first_column;
  tile.end_column = first_column + columns;
  tile.most_columns = (columns - 1) / ((columns - 1) / heads[0].most_cells + 1) + 1;
  tile.has_outside = has_outside, tile.is_outside = layers < 0;

  const auto weights = [&](int k, int cell, int weight_bytes = sizeof(Real)) {
    const int64_t slot = cell - heads[k].first_slot;
    return table + args.tables.axes[k].weights + slot * heads[k].taps * weight_bytes;
  };
  tile.row_counts = reinterpret_cast<const typename Tile<In>::Integers*>(table + y.counts) +
                    first_row / kQuadRows;
  tile.row_weights =
      reinterpret_cast<const RowTaps<Real>*>(weights(1, first_row, RowTaps<Real>::kWeightBytes));
  tile.column_firsts = reinterpret_cast<const int*>(table + x.firsts);
  tile.column_counts = reinterpret_cast<const int*>(table + x.counts);
  tile.column_weights = reinterpret_cast<const Real*>(weights(0, 0));
  tile.depth_weights = reinterpret_cast<const Real*>(weights(2, depth));
  tile.column_slots = {heads[0].first_slot, heads[0].end_slot};
  tile.row_slots = {heads[1].first_slot - first_row, heads[1].end_slot - first_row};
  tile.column_taps = heads[0].taps, tile.row_taps = heads[1].taps, tile.layers = layers;
}

}  // namespace pyops::cuda

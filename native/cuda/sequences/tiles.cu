// Moves dense sequences of many short rows. A block takes a tile of whole rows, and a thread keeps
// to a word's worth of its columns, which cost a look at their row's length and little more. Units
// of less than a word go through shared memory, which is filled and emptied in vectors.

#include <algorithm>

#include "cuda/runtime/runtime.h"
#include "cuda/runtime/staging.cuh"
#include "cuda/sequences/kernels.cuh"

namespace pyops::cuda {
namespace {

using R = SequenceRule;

__host__ __device__ constexpr int columns_per_thread(int unit) { return unit < 4 ? 4 / unit : 1; }

__host__ __device__ constexpr int rows_per_thread(int unit) {
  return kTileUnitsPerThread / (unit == 16 ? 2 : columns_per_thread(unit));
}

struct TileArgs {
  SequenceArgs<uint32_t> call;  // its `starts` are those of the tiles
  Lengths tile_sums;            // the lengths of the tiles, or their offsets
  uint32_t rows;
  uint32_t tile_rows;
  uint32_t width;  // a row's units
  Divider<uint32_t> row_threads;
  uint32_t rows_at_once;

  __device__ __forceinline__ Lengths lengths_of_tile(uint32_t tile) const {
    Lengths lengths = call.map.options.lengths;
    lengths.values.data += int64_t{tile} * tile_rows * lengths.stride;
    lengths.samples = min(tile_rows, rows - tile * tile_rows);
    return lengths;
  }
};

// A warp for each tile.
__global__ void __launch_bounds__(kBlockThreads) sum_tiles(const __grid_constant__ TileArgs args) {
  const uint32_t tile = (blockIdx.x * uint64_t{kBlockThreads} + threadIdx.x) / kWarpThreads;
  if (tile >= args.tile_sums.samples) return;
  const Lengths lengths = args.lengths_of_tile(tile);
  const uint32_t lane = threadIdx.x % kWarpThreads, count = lengths.samples;
  uint32_t sum = 0;
#pragma unroll 8
  for (uint32_t row = lane; row < count; row += kWarpThreads) {
    sum = lengths.combine(sum, lengths.term<uint32_t>(row));
  }
  for (int half = kWarpThreads / 2; half > 0; half /= 2) {
    sum = lengths.combine(sum, __shfl_xor_sync(kWholeWarp, sum, half));
  }
  const auto sums = reinterpret_cast<uint32_t*>(const_cast<char*>(args.tile_sums.values.data));
  if (lane == 0) sums[tile + lengths.are_offsets] = sum;
  if (lane == 0 && tile == 0 && lengths.are_offsets) sums[0] = lengths.first_start<uint32_t>();
}

// For each row, `table` has its start within the tile in cells, or its length or shift in units.
// With kRollsAlike it has the source of each column instead.
template <R kRule, bool kFromShared, bool kRollsAlike, class Unit>
__device__ __forceinline__ void move_rows(const TileArgs& args, const uint32_t* table,
                                          uint32_t count, const Unit* in, Unit* out) {
  constexpr int C = columns_per_thread(sizeof(Unit)), N = rows_per_thread(sizeof(Unit));
  const uint32_t width = args.width, item = args.call.item_units.divisor;
  const Unit fill = first_unit<Unit>(args.call.fill);
  uint32_t first_row = threadIdx.x;
  uint32_t column = args.row_threads.split(first_row) * C;
  if (first_row >= args.rows_at_once) return;
  for (; column < width; column += kBlockThreads * C) {
    bool exists[C];
    uint32_t from[C];  // the source's column; for a flip, less the row's length
#pragma unroll
    for (int c = 0; c < C; ++c) {
      exists[c] = c == 0 || column + c < width;
      from[c] = exists[c] ? column + c : column;
      if (kRollsAlike) from[c] = table[from[c]];
      if (kRule == R::flip) from[c] = 2 * args.call.item_units.remainder(from[c]) - from[c] - item;
    }
    for (uint32_t some = first_row; some < count; some += N * args.rows_at_once) {
      Unit units[N][C];
      Unit* targets[N];
      bool stores[N][C];
#pragma unroll
      for (int j = 0; j < N; ++j) {
        // Threads past the end move their first row again.
        const uint32_t next = some + j * args.rows_at_once, row = next < count ? next : some;
        const uint32_t own = kRollsAlike ? 0 : table[row], start = row * width;
        const Unit* source = in + (start + column);
        targets[j] = out + (start + column);
        uint32_t length = 0, cell = 0;
        if constexpr (has_starts(kRule)) {
          length = (table[row + 1] - own) * item;
          cell = args.call.map.options.pads_before ? column + length - width : column;
          // A thread's first cells may lie before the sample's.
          const int32_t packed = own * item + cell;
          kRule == R::pack ? void(targets[j] = out + packed) : void(source = in + packed);
        }
#pragma unroll
        for (int c = 0; c < C; ++c) {
          const bool inside = has_starts(kRule) ? cell + c < length : exists[c];
          const Unit* unit = source + c;
          if constexpr (kRule == R::flip) {
            if (column + c < own) unit = in + (start + own + from[c]);
          } else if constexpr (kRollsAlike) {
            unit = in + (start + from[c]);
          } else if constexpr (kRule == R::roll) {
            unit = in + (start + min(from[c] - own, from[c] - own + width));
          }
          units[j][c] = !inside ? fill : kFromShared ? *unit : __ldg(unit);
          stores[j][c] = kRule == R::pack ? inside : exists[c];
        }
      }
#pragma unroll
      for (int k = 0; k < N * C; ++k) {
        if (stores[k / C][k % C]) targets[k / C][k % C] = units[k / C][k % C];
      }
    }
  }
}

// Zeroes this block's share of the units from `first` to `last`.
template <class Unit>
__device__ __forceinline__ void zero_share(Unit* out, uint32_t first, uint32_t last) {
  if (first == last) return;
  const uint32_t share = rounded_up(divide_up(last - first, gridDim.x), kUnitsPerVector<Unit>);
  const uint64_t begin = first + uint64_t{share} * blockIdx.x;
  if (begin >= last) return;
  Unit* const run = out + begin;
  for_run(
      run, min(share, last - uint32_t(begin)), [&](uint32_t k) { run[k] = Unit{}; },
      [&](uint32_t k) { *reinterpret_cast<uint4*>(run + k) = uint4{}; });
}

// Left to choose, the compiler squeezes a roll into 32 registers and spills.
template <R kRule, class Unit>
__global__ void __launch_bounds__(kBlockThreads, kRule == R::roll ? kMostResidentBlocks : 0)
    sequence_tiles(const __grid_constant__ TileArgs args) {
  constexpr bool kStages = sizeof(Unit) < 4;
  constexpr int kMostColumns = kRule == R::roll ? kTiledRowBytes / sizeof(Unit) : 0;
  __shared__ uint32_t table[kMostColumns > kScannedSamples ? kMostColumns : kScannedSamples + 1];
  __shared__ __align__(kLineBytes) char staged[2][kStages ? kStagedRowsBytes + kLineBytes : 1];
  const SequenceArgs<uint32_t>& call = args.call;
  const uint32_t first = blockIdx.x * args.tile_rows,
                 count = min(args.tile_rows, args.rows - first);
  const uint32_t item = call.item_units.divisor;
  const Unit* in = reinterpret_cast<const Unit*>(call.arrays.in);
  Unit* out = reinterpret_cast<Unit*>(call.arrays.out);
  uint32_t in_units = count * args.width, out_units = in_units;
  uint32_t base = 0;
  if constexpr (has_starts(kRule)) {
    const uint32_t* const tiles = whole_table(args.tile_sums, call.starts);
    base = tiles[blockIdx.x];
    (kRule == R::pack ? out_units : in_units) = (tiles[blockIdx.x + 1] - base) * item;
    if (kRule == R::pack) zero_share(out, tiles[gridDim.x] * item, call.units);
  }
  in += kRule == R::unpack ? base * item : first * args.width;
  out += kRule == R::pack ? base * item : first * args.width;
  // Samples that are trimmed may not fit.
  const bool fits = kRule != R::unpack || in_units <= kStagedRowsBytes / sizeof(Unit);
  if (kStages && fits) start_staging(staged_like(staged[0], in), in, in_units);

  if constexpr (has_starts(kRule)) {
    uint32_t before = base;
    if (threadIdx.x == 0) table[0] = 0;
    scan_samples<uint32_t>(args.lengths_of_tile(blockIdx.x), 0, before, table + 1, base);
  } else if (kRule == R::roll && call.map.batch_step == 0) {
#pragma unroll 1
    for (uint32_t column = threadIdx.x; column < args.width; column += kBlockThreads) {
      SampleStarts<uint32_t> none{};
      uint32_t time = column;
      const uint32_t within = call.item_units.split(time);
      table[column] = uint32_t(call.piece_at<R::roll>(time, none).source) / sizeof(Unit) + within;
    }
  } else {
    const auto& map = call.map;
    const auto& line = map.steps[0];
    const SampleIntegers values = map.options.lengths.values;
#pragma unroll
    for (int j = 0; j < kScannedPerThread; ++j) {
      const uint32_t row = threadIdx.x + j * kBlockThreads;
      const int64_t sample = (first + row) * map.batch_step;
      if (row >= count) continue;
      table[row] =
          item * (kRule == R::roll ? map.shift_of(sample, line.columns, line.extent.divisor, values)
                                   : values.clamped_at<uint32_t>(sample, map.options.padded));
    }
  }
  finish_staging();

  Unit* const result = kStages ? staged_like(staged[1], out) : out;
  const Unit* const source = kStages ? staged_like(staged[0], in) : in;
  if (kStages && !fits) {
    move_rows<kRule, false, false>(args, table, count, in, result);
  } else if (kRule == R::roll && call.map.batch_step == 0) {
    move_rows<kRule, kStages, kRule == R::roll>(args, table, count, source, result);
  } else {
    move_rows<kRule, kStages, false>(args, table, count, source, result);
  }
  if constexpr (kStages) {
    __syncthreads();
    for_run(
        out, out_units, [&](uint32_t k) { out[k] = result[k]; },
        [&](uint32_t k) {
          *reinterpret_cast<uint4*>(out + k) = *reinterpret_cast<const uint4*>(result + k);
        });
  }
}

int64_t threads_of_row(int64_t row_bytes, int unit) {
  return divide_up(row_bytes, unit * columns_per_thread(unit));
}

int64_t rows_at_once(int64_t row_bytes, int unit) {
  return std::max<int64_t>(kBlockThreads / threads_of_row(row_bytes, unit), 1);
}

int64_t rows_in_tile(int64_t row_bytes, int unit) {
  const int64_t most = lesser<int64_t>((unit < 4 ? kStagedRowsBytes : kDirectRowsBytes) / row_bytes,
                                       kScannedSamples);
  // Whole rounds of all threads, if there is room for one.
  const int64_t round = rows_per_thread(unit) * rows_at_once(row_bytes, unit);
  return most < round ? most : most - most % round;
}

Lengths tile_sums_of(const Lengths& lengths, int64_t tiles, const void* data) {
  return {{static_cast<const char*>(data), sizeof(uint32_t), true},
          sizeof(uint32_t),
          tiles,
          Lengths::kUnlimited,
          lengths.total,
          lengths.are_offsets};
}

}  // namespace

int64_t bytes_for_tiles(int64_t rows, int64_t row_bytes) {
  int64_t tiles = 0;
  for (int unit = 1; unit <= 16; unit *= 2) {
    tiles = std::max(tiles, divide_up(rows, rows_in_tile(row_bytes, unit)));
  }
  return bytes_for_starts(tiles, sizeof(uint32_t)) + (tiles + 1) * sizeof(uint32_t);
}

void launch_sequence_tiles(SequenceRule rule, const SequenceArgs<uint32_t>& call, int64_t rows,
                           int64_t row_bytes, const Context& context) {
  const int64_t tile_rows = rows_in_tile(row_bytes, call.unit);
  const int64_t tiles = divide_up(rows, tile_rows);
  TileArgs args{call,
                {},
                static_cast<uint32_t>(rows),
                static_cast<uint32_t>(tile_rows),
                static_cast<uint32_t>(row_bytes / call.unit),
                Divider<uint32_t>(threads_of_row(row_bytes, call.unit)),
                static_cast<uint32_t>(rows_at_once(row_bytes, call.unit))};
  if (has_starts(rule)) {
    char* const sums =
        static_cast<char*>(context.scratch) + bytes_for_starts(tiles, sizeof(uint32_t));
    args.tile_sums = tile_sums_of(call.map.options.lengths, tiles, sums);
    launch(sum_tiles, {divide_up(tiles, kBlockThreads / kWarpThreads), kBlockThreads},
           context.stream, args);
    args.call.starts = table_of_starts<uint32_t>(args.tile_sums, context);
  }
  visit_rule(rule, [&](auto tag) {
    constexpr R kRule = tag.value;
    if constexpr (kRule != R::mask) {
      visit_unit(call.unit, [&](auto unit) {
        launch(sequence_tiles<kRule, typename decltype(unit)::type>, {tiles, kBlockThreads},
               context.stream, args);
      });
    }
  });
}

}  // namespace pyops::cuda

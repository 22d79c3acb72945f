// Moves dense sequences of many short rows. A block takes a tile of whole rows, and a thread keeps
// to one column of it, so that a unit costs a look at its row's length and little more. Units of
// less than a word go through shared memory, which is filled and emptied in vectors.

#include <algorithm>

#include "cuda/runtime/runtime.h"
#include "cuda/runtime/staging.cuh"
#include "cuda/sequences/kernels.cuh"

namespace pyops::cuda {
namespace {

using R = SequenceRule;

struct TileArgs {
  SequenceArgs<uint32_t> call;  // its `starts` are those of the tiles
  Lengths tile_sums;            // the lengths of the tiles, or their offsets
  uint32_t rows;
  uint32_t tile_rows;
  Divider<uint32_t> width;  // a row's units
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

// For each row, `table` has its start within the tile, its length, or its shift in units.
template <R kRule, bool kFromShared, class Unit>
__device__ __forceinline__ void move_rows(const TileArgs& args, const uint32_t* table,
                                          uint32_t count, const Unit* in, Unit* out) {
  constexpr int N = sizeof(Unit) == 16 ? kTileRowsPerThread / 2 : kTileRowsPerThread;
  const SequenceRuleOptions& options = args.call.map.options;
  const uint32_t width = args.width.divisor, item = args.call.item_units.divisor;
  const Unit fill = first_unit<Unit>(args.call.fill);
  uint32_t first_row = threadIdx.x;
  uint32_t column = args.width.split(first_row);
  if (first_row >= args.rows_at_once) return;
  for (; column < width; column += kBlockThreads) {
    uint32_t time = column;
    const uint32_t within = args.call.item_units.split(time);
    const uint32_t to_end = options.padded - time;
    uint32_t rolled = column;
    if (kRule == R::roll && args.call.map.batch_step == 0) {
      SampleStarts<uint32_t> none{};
      rolled = uint32_t(args.call.piece_at<R::roll>(time, none).source) / sizeof(Unit) + within;
    }
    for (uint32_t some = first_row; some < count; some += N * args.rows_at_once) {
      Unit units[N];
      uint32_t targets[N];
#pragma unroll
      for (int j = 0; j < N; ++j) {
        // Threads past the end move their first row again.
        const uint32_t next = some + j * args.rows_at_once, row = next < count ? next : some;
        const uint32_t own = table[row];
        uint32_t source = targets[j] = row * width + column;
        bool inside = true;
        if constexpr (has_starts(kRule)) {
          const uint32_t length = table[row + 1] - own;
          const uint32_t cell = options.pads_before ? length - to_end : time;
          inside = cell < length;
          (kRule == R::pack ? targets[j] : source) = (own + cell) * item + within;
          if (kRule == R::pack && !inside) targets[j] = UINT32_MAX;
        } else if constexpr (kRule == R::flip) {
          if (time < own) source += (own - 1 - 2 * time) * item;
        } else if constexpr (kRule == R::roll) {
          source += rolled - column - own + (rolled < own ? width : 0);
        }
        if constexpr (kFromShared) {
          units[j] = inside ? in[source] : fill;
        } else {
          units[j] = inside ? __ldg(in + source) : fill;
        }
      }
#pragma unroll
      for (int j = 0; j < N; ++j) {
        if (kRule != R::pack || targets[j] != UINT32_MAX) out[targets[j]] = units[j];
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
  __shared__ uint32_t table[kScannedSamples + 1];
  __shared__ uint4 staged[2][kStages ? kStagedRowsBytes / sizeof(uint4) + 1 : 1];
  const auto staged_like = [&](int k, const Unit* run) {
    return reinterpret_cast<Unit*>(staged[k]) + misalignment(run, sizeof(uint4)) / sizeof(Unit);
  };
  const SequenceArgs<uint32_t>& call = args.call;
  const uint32_t first = blockIdx.x * args.tile_rows,
                 count = min(args.tile_rows, args.rows - first);
  const uint32_t item = call.item_units.divisor;
  const Unit* in = reinterpret_cast<const Unit*>(call.arrays.in);
  Unit* out = reinterpret_cast<Unit*>(call.arrays.out);
  uint32_t in_units = count * args.width.divisor, out_units = in_units;
  uint32_t base = 0;
  if constexpr (has_starts(kRule)) {
    const uint32_t* const tiles = whole_table(args.tile_sums, call.starts);
    base = tiles[blockIdx.x];
    (kRule == R::pack ? out_units : in_units) = (tiles[blockIdx.x + 1] - base) * item;
    if (kRule == R::pack) zero_share(out, tiles[gridDim.x] * item, call.units);
  }
  in += kRule == R::unpack ? base * item : first * args.width.divisor;
  out += kRule == R::pack ? base * item : first * args.width.divisor;
  // Samples that are trimmed may not fit.
  const bool fits = kRule != R::unpack || in_units <= kStagedRowsBytes / sizeof(Unit);
  if (kStages && fits) start_staging(staged_like(0, in), in, in_units);

  if constexpr (has_starts(kRule)) {
    uint32_t before = base;
    if (threadIdx.x == 0) table[0] = 0;
    scan_samples<uint32_t>(args.lengths_of_tile(blockIdx.x), 0, before, table + 1, base);
  } else {
    const auto& map = call.map;
    const SampleIntegers values = map.options.lengths.values;
#pragma unroll
    for (int j = 0; j < kScannedPerThread; ++j) {
      const uint32_t row = threadIdx.x + j * kBlockThreads;
      const int64_t sample = (first + row) * map.batch_step;
      if (row >= count) continue;
      if constexpr (kRule != R::roll) {
        table[row] = values.clamped_at<uint32_t>(sample, map.options.padded);
      } else {
        const auto& line = map.steps[0];
        table[row] = map.batch_step == 0
                         ? 0
                         : item * map.shift_of(sample, line.columns, line.extent.divisor, values);
      }
    }
  }
  finish_staging();

  if constexpr (kStages) {
    Unit* const result = staged_like(1, out);
    if (fits) {
      move_rows<kRule, true>(args, table, count, staged_like(0, in), result);
    } else {
      move_rows<kRule, false>(args, table, count, in, result);
    }
    __syncthreads();
    for_run(
        out, out_units, [&](uint32_t k) { out[k] = result[k]; },
        [&](uint32_t k) {
          *reinterpret_cast<uint4*>(out + k) = *reinterpret_cast<const uint4*>(result + k);
        });
  } else {
    move_rows<kRule, false>(args, table, count, in, out);
  }
}

int64_t rows_in_tile(int64_t row_bytes, int unit) {
  const int64_t most = lesser<int64_t>((unit < 4 ? kStagedRowsBytes : kDirectRowsBytes) / row_bytes,
                                       kScannedSamples);
  // Whole rounds of all threads, if there is room for one.
  const int64_t round = kTileRowsPerThread * std::max<int64_t>(kBlockThreads * unit / row_bytes, 1);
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
  const int64_t tile_rows = rows_in_tile(row_bytes, call.unit), width = row_bytes / call.unit;
  const int64_t tiles = divide_up(rows, tile_rows);
  TileArgs args{call,
                {},
                static_cast<uint32_t>(rows),
                static_cast<uint32_t>(tile_rows),
                Divider<uint32_t>(width),
                static_cast<uint32_t>(std::max<int64_t>(kBlockThreads / width, 1))};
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

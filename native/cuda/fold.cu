// Masked sums in double precision, with no atomics: the layout alone fixes the order of each sum.
//
// A thread keeps its places in the tile while the block steps through the tiles that share their
// sums. The places then meet in shared memory. If the steps are cut into slices, a second launch
// adds those up.

#include <algorithm>
#include <utility>

#include "cuda/fold.h"
#include "cuda/fold_tiles.h"
#include "cuda/runtime.h"
#include "cuda/tuning.h"
#include "cuda/walk.cuh"

namespace pyops::cuda {
namespace {

using L = FoldLayout;
constexpr int N = kFoldCellsPerThread;
constexpr int kTileCells = N * kBlockThreads;
constexpr int kMostTileAxes = 11;
static_assert(kTileCells == 1 << kMostTileAxes);

// A count of tiles has 31 bits.
constexpr int kMostOuterAxes = 31;

// Steps from tile to tile along the summed axes, or along the others.
struct Steps {
  struct Axis {
    Divider<uint32_t> tiles;
    int64_t strides[L::kOperands];
  };

  int rank;
  uint32_t count;
  uint32_t last_cells;  // of the last tile along axes[0]
  Axis axes[kMostOuterAxes];

  // Moves the offsets to a tile, and says whether that is the last along axes[0].
  __device__ __forceinline__ bool move(uint32_t tile, int64_t (&offset)[L::kOperands]) const {
    const bool is_last = axes[0].tiles.remainder(tile) + 1 == axes[0].tiles.divisor;
#pragma unroll 1
    for (int a = 0; a < rank; ++a) {
      const uint32_t index = axes[a].tiles.split(tile);
#pragma unroll
      for (int k = 0; k < L::kOperands; ++k) offset[k] += index * axes[a].strides[k];
    }
    return is_last;
  }
};

struct FoldArgs {
  struct TileAxis {
    Divider<uint32_t> cells;
    int32_t strides[L::kOperands];
    uint16_t place_stride;  // in shared memory, which holds a row of terms for each sum
    uint8_t is_summed;
    uint8_t is_cut;  // the tile spans only a part of it
  };

  char* sums;  // with slices, doubles laid out as [cell][slice]
  const char* terms;
  const uint8_t* mask;  // null if every cell has `mask_value`
  char* rest;           // may be null
  int mask_value;
  int wanted;
  Divider<uint32_t> slices;
  uint32_t slice_steps;
  uint32_t block_tiles;  // along the kept axes
  uint32_t tile_cells;
  uint32_t tile_sums;
  uint32_t tile_terms;  // of each sum
  uint32_t lane_bits;   // a power of two of lanes adds up a row
  int tile_rank;
  TileAxis tile[kMostTileAxes];
  Steps kept;
  Steps summed;
};

// A thread's cells of a tile. The masks have a bit for each.
struct Places {
  int32_t term[N] = {};
  int32_t mask[N] = {};
  int32_t rest[N] = {};
  uint32_t shared[N / 2] = {};  // 16 bits each
  uint32_t inside = 0;
  uint32_t past_kept = 0;  // outside the array in the last tile along the cut axis
  uint32_t past_summed = 0;

  __device__ __forceinline__ explicit Places(const FoldArgs& args) {
    uint32_t left[N];
#pragma unroll
    for (int j = 0; j < N; ++j) {
      left[j] = j * kBlockThreads + threadIdx.x;
      inside |= (left[j] < args.tile_cells) << j;
    }
#pragma unroll 1
    for (int a = 0; a < args.tile_rank; ++a) {
      const FoldArgs::TileAxis& axis = args.tile[a];
      const uint32_t last = axis.is_summed ? args.summed.last_cells : args.kept.last_cells;
      uint32_t past = 0;
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const int index = axis.cells.split(left[j]);
        term[j] += index * axis.strides[L::kTerms];
        mask[j] += index * axis.strides[L::kMask];
        rest[j] += index * axis.strides[L::kRest];
        shared[j / 2] += index * axis.place_stride << j % 2 * 16;
        past |= (index >= static_cast<int>(last)) << j;
      }
      past_summed |= axis.is_cut && axis.is_summed ? past : 0;
      past_kept |= axis.is_cut && !axis.is_summed ? past : 0;
    }
  }
};

// One instruction. Given a plain sum, the compiler keeps each offset in two registers, and spills.
template <class Byte>
__device__ __forceinline__ Byte* moved(Byte* base, int32_t offset) {
  asm volatile("mad.wide.s32 %0, %1, 1, %0;" : "+l"(base) : "r"(offset));
  return base;
}

// Adds up the rows in shared memory, and writes their sums.
template <class T>
__device__ __forceinline__ void finish_tile(const FoldArgs& args, const double* rows, char* sums,
                                            bool is_last) {
  const uint32_t lanes = 1 << args.lane_bits;
  const uint32_t lane = threadIdx.x & (lanes - 1);
  for (uint32_t first = 0; first < args.tile_sums; first += kBlockThreads >> args.lane_bits) {
    uint32_t cell = first + (threadIdx.x >> args.lane_bits);
    bool writes = cell < args.tile_sums;
    const double* const row = rows + cell * (args.tile_terms | 1);
    double sum = 0;
#pragma unroll 4
    for (uint32_t k = lane; k < (writes ? args.tile_terms : 0); k += lanes) sum += row[k];
    for (uint32_t half = lanes / 2; half > 0; half /= 2)
      sum += __shfl_xor_sync(kWholeWarp, sum, half);
    int64_t offset = 0;
#pragma unroll 1
    for (int a = 0; a < args.tile_rank; ++a) {
      const FoldArgs::TileAxis& axis = args.tile[a];
      if (axis.is_summed) continue;
      const int index = axis.cells.split(cell);
      offset += index * axis.strides[L::kSums];
      writes &= !(axis.is_cut && is_last) || index < static_cast<int>(args.kept.last_cells);
    }
    if (!writes || lane != 0) continue;
    if (args.slices.divisor > 1) {
      *reinterpret_cast<double*>(sums + offset) = sum;
    } else {
      *reinterpret_cast<T*>(sums + offset) = number_cast<T>(sum);
    }
  }
}

// With a fourth block on a multiprocessor the registers would not suffice.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, 3) fold(const __grid_constant__ FoldArgs args) {
  extern __shared__ uint4 memory[];
  double* const rows = reinterpret_cast<double*>(memory);
  const Places places(args);
  uint32_t tile = blockIdx.x;
  const uint32_t slice = args.slices.split(tile);
  const uint32_t first_step = slice * args.slice_steps;
  const uint32_t end_step = min(first_step + args.slice_steps, args.summed.count);
  tile *= args.block_tiles;
  const uint32_t end_tile = min(tile + args.block_tiles, args.kept.count);

  // Each thread asks for one of its cells of the next tile, which between them covers every line.
  int32_t fetched_term = 0, fetched_mask = 0;
#pragma unroll
  for (int j = 0; j < N; ++j) {
    const int32_t chosen = -(threadIdx.x % N == j);
    fetched_term |= places.term[j] & chosen;
    fetched_mask |= places.mask[j] & chosen;
  }

  for (; tile < end_tile; ++tile) {
    int64_t origin[L::kOperands] = {};
    const bool is_last = args.kept.move(tile, origin);
    const uint32_t in_tile = places.inside & ~(is_last ? places.past_kept : 0);
    double sums[N] = {};
    for (uint32_t step = first_step; step < end_step; ++step) {
      int64_t at[L::kOperands];
#pragma unroll
      for (int k = 0; k < L::kOperands; ++k) at[k] = origin[k];
      const uint32_t valid = in_tile & ~(args.summed.move(step, at) ? places.past_summed : 0);
      const char* const terms = args.terms + at[L::kTerms];
      const uint8_t* const mask = args.mask + at[L::kMask];
      char* const rest = args.rest + at[L::kRest];
      T loaded[N];
      uint8_t selected[N];
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const bool wanted = valid >> j & 1;
        loaded[j] = load_number_if<T>(wanted, moved(terms, places.term[j]));
        selected[j] = load_if(wanted & (args.mask != nullptr), moved(mask, places.mask[j]));
      }
      const Steps::Axis& next = step + 1 < end_step ? args.summed.axes[0] : args.kept.axes[0];
      if (step + 1 < end_step || (tile + 1 < end_tile && end_step == 1)) {
        prefetch_to_l2(terms + next.strides[L::kTerms] + fetched_term);
        // Every block would ask for the same few lines of a broadcast mask.
        if (next.strides[L::kMask] != 0)
          prefetch_to_l2(mask + next.strides[L::kMask] + fetched_mask);
      }
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const bool is_ours = ((selected[j] | args.mask_value) != 0) == args.wanted;
        sums[j] += number_cast<double>(is_ours ? loaded[j] : T{});
        store_if((valid >> j & 1) & (args.rest != nullptr),
                 reinterpret_cast<T*>(moved(rest, places.rest[j])), is_ours ? T{} : loaded[j]);
      }
    }
    __syncthreads();
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (places.inside >> j & 1) rows[places.shared[j / 2] >> j % 2 * 16 & 0xffff] = sums[j];
    }
    __syncthreads();
    finish_tile<T>(args, rows, args.sums + origin[L::kSums] + slice * sizeof(double), is_last);
  }
}

struct FinishArgs {
  char* result;
  const double* partial;
  uint64_t cells;
  uint32_t slices;
  DeviceWalk result_walk;
};

// A warp per cell.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    add_slices(const __grid_constant__ FinishArgs args) {
  const uint64_t cell = (uint64_t{blockIdx.x} * kBlockThreads + threadIdx.x) / kWarpThreads;
  const uint32_t lane = threadIdx.x % kWarpThreads;
  if (cell >= args.cells) return;
  double sum = 0;
#pragma unroll 8
  for (uint32_t k = lane; k < args.slices; k += kWarpThreads)
    sum += args.partial[cell * args.slices + k];
  sum = warp_sum(sum);
  if (lane == 0)
    *reinterpret_cast<T*>(args.result + args.result_walk.offset_of(cell)) = number_cast<T>(sum);
}

class FoldLauncher final : public Launcher {
 public:
  FoldLauncher(const FoldLayout& layout, bool wanted)
      : mask_by_value_(layout.cells.operands[L::kMask].by_value),
        has_rest_(layout.cells.operands.size() > L::kRest),
        finish_{nullptr, nullptr, static_cast<uint64_t>(layout.result.count), 1,
                DeviceWalk(layout.result)} {
    FoldTiles tiles(layout, kTileCells, kBlockThreads);
    int64_t counts[] = {1, 1};
    for (const FoldTiles::Axis& axis : tiles.axes) counts[axis.is_summed()] *= axis.tiles();
    const auto [kept, steps] = counts;
    fits_ = std::max(kept, steps) <= INT32_MAX;
    if (!fits_) return;

    const int64_t slices = std::max<int64_t>(
        std::min({kBlocksToFillDevice / kept, steps / 2, kMaxPartialSums / layout.result.count}),
        1);
    finish_.slices = slices;
    args_.slices = Divider<uint32_t>(slices);
    args_.slice_steps = divide_up(steps, slices);
    args_.block_tiles = std::max<int64_t>(
        std::min(kFoldStepsPerBlock / std::max<int64_t>(steps, 1), kept / kBlocksToFillDevice), 1);
    args_.wanted = wanted;
    args_.kept.count = kept;
    args_.summed.count = steps;
    describe(tiles);
    grid_ = {divide_up(kept, args_.block_tiles) * slices, kBlockThreads,
             args_.tile_sums * (args_.tile_terms | 1) * int64_t{sizeof(double)}};
    visit_float(layout.dtype, [&](auto tag) {
      fold_ = fold<typename decltype(tag)::type>;
      add_slices_ = add_slices<typename decltype(tag)::type>;
    });
  }

  int64_t scratch_size() const override {
    return finish_.slices > 1 ? finish_.slices * finish_.cells * sizeof(double) : 0;
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    if (!fits_) fail(Status::unsupported, "the gradient has more tiles than CUDA can count");
    FoldArgs args = args_;
    args.sums = finish_.slices > 1 ? static_cast<char*>(context.scratch) : operands[L::kSums];
    args.terms = operands[L::kTerms];
    args.mask = mask_by_value_ ? nullptr : reinterpret_cast<const uint8_t*>(operands[L::kMask]);
    args.mask_value = mask_by_value_ && *operands[L::kMask] != 0;
    args.rest = has_rest_ ? operands[L::kRest] : nullptr;
    launch(fold_, grid_, context.stream, args);
    if (finish_.slices == 1) return;
    FinishArgs finish = finish_;
    finish.result = operands[L::kSums];
    finish.partial = static_cast<double*>(context.scratch);
    launch(add_slices_, {divide_up(finish.cells * kWarpThreads, kBlockThreads), kBlockThreads},
           context.stream, finish);
  }

 private:
  void describe(const FoldTiles& tiles) {
    args_.tile_cells = tiles.cells;
    args_.tile_terms = 1;
    for (const FoldTiles::Axis& axis : tiles.axes)
      args_.tile_terms *= axis.is_summed() ? axis.tile : 1;
    args_.tile_sums = args_.tile_cells / args_.tile_terms;
    while (2 << args_.lane_bits <= kWarpThreads &&
           args_.tile_sums << (args_.lane_bits + 1) <= kBlockThreads) {
      ++args_.lane_bits;
    }
    int64_t place_strides[] = {args_.tile_terms | 1, 1};
    int64_t partial_stride = finish_.slices * sizeof(double);
    for (const FoldTiles::Axis& axis : tiles.axes) {
      const bool is_summed = axis.is_summed();
      auto strides = axis.strides;
      if (finish_.slices > 1 && !is_summed) {
        strides[L::kSums] = std::exchange(partial_stride, partial_stride * axis.extent);
      }
      if (axis.tile > 1) {
        FoldArgs::TileAxis& own = args_.tile[args_.tile_rank++];
        own = {Divider<uint32_t>(axis.tile),
               {},
               static_cast<uint16_t>(place_strides[is_summed]),
               is_summed,
               axis.tile < axis.extent};
        std::copy_n(strides.begin(), L::kOperands, own.strides);
        place_strides[is_summed] *= axis.tile;
      }
      Steps& steps = is_summed ? args_.summed : args_.kept;
      if (axis.tiles() <= 1 || steps.count == 0) continue;
      if (steps.rank == 0) steps.last_cells = axis.extent - (axis.tiles() - 1) * axis.tile;
      Steps::Axis& outer = steps.axes[steps.rank++];
      outer.tiles = Divider<uint32_t>(axis.tiles());
      for (int k = 0; k < L::kOperands; ++k) outer.strides[k] = strides[k] * axis.tile;
    }
  }

  bool mask_by_value_;
  bool has_rest_;
  bool fits_;
  FoldArgs args_{};
  FinishArgs finish_;
  Grid grid_{};
  void (*fold_)(FoldArgs);
  void (*add_slices_)(FinishArgs);
};

}  // namespace

std::unique_ptr<const Launcher> plan_fold(const FoldLayout& layout, bool wanted) {
  return std::make_unique<FoldLauncher>(layout, wanted);
}

}  // namespace pyops::cuda

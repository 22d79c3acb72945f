// Masked sums in double precision, with no atomics: the layout alone fixes the order of each sum.
//
// A thread keeps its places in the tile while the block steps through the tiles that share their
// sums. The places then meet in shared memory. If the steps are cut into slices, a second launch
// adds those up.
//
// The last tile along an axis is moved back to end with it, so that every load is inside the
// arrays. It leaves the cells that it shares to the tile before.

#include <algorithm>
#include <utility>

#include "cuda/runtime/runtime.h"
#include "cuda/runtime/walk.cuh"
#include "cuda/where_grad/plan.h"
#include "cuda/where_grad/tiles.h"
#include "cuda/where_grad/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kTilesName{Device::cuda, "where_grad.tiles"};
const KernelName kSlicesName{Device::cuda, "where_grad.slices"};

using L = WhereGradLayout;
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
  uint32_t overlap;  // of the last two tiles along axes[0], in cells
  int64_t overlap_bytes[L::kOperands];
  Axis axes[kMostOuterAxes];

  // Moves the offsets to a tile, and returns the tiles that follow it along axes[0].
  __device__ __forceinline__ uint32_t move(uint32_t tile, int64_t (&offset)[L::kOperands]) const {
    const uint32_t following = axes[0].tiles.divisor - 1 - axes[0].tiles.remainder(tile);
#pragma unroll 1
    for (int a = 0; a < rank; ++a) {
      const uint32_t index = axes[a].tiles.split(tile);
#pragma unroll
      for (int k = 0; k < L::kOperands; ++k) offset[k] += index * axes[a].strides[k];
    }
#pragma unroll
    for (int k = 0; k < L::kOperands; ++k) offset[k] -= following == 0 ? overlap_bytes[k] : 0;
    return following;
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
  const uint8_t* mask;
  char* rest;
  uint32_t rest_bits;   // all are set if there is one
  uint32_t least_true;  // byte of the mask: 1, or for a scalar 0 or 256, and then any byte will do
  int wanted;
  int fetches_mask;  // not a broadcast one: every block would ask for the same few lines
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

// A thread's cells of a tile. The masks have a bit for each. Those past the tile's end repeat
// others. A sector whose parts are written at different times costs up to 20 points, so a warp's
// cells are consecutive, and the warps keep in step.
struct Places {
  int32_t term[N] = {};
  int32_t mask[N] = {};
  int32_t rest[N] = {};
  uint32_t shared[N / 2] = {};  // 16 bits each
  uint32_t inside = 0;
  uint32_t kept_overlap = 0;  // not its own in the last tile along the cut axis
  uint32_t summed_overlap = 0;

  __device__ __forceinline__ explicit Places(const FoldArgs& args) {
    uint32_t left[N];
#pragma unroll
    for (int j = 0; j < N; ++j) {
      left[j] = (threadIdx.x / kWarpThreads * N + j) * kWarpThreads + threadIdx.x % kWarpThreads;
      inside |= (left[j] < args.tile_cells) << j;
    }
#pragma unroll 1
    for (int a = 0; a < args.tile_rank; ++a) {
      const FoldArgs::TileAxis& axis = args.tile[a];
      const int overlap = axis.is_summed ? args.summed.overlap : args.kept.overlap;
      uint32_t overlapping = 0;
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const int index = axis.cells.split(left[j]);
        term[j] += index * axis.strides[L::kTerms];
        mask[j] += index * axis.strides[L::kMask];
        rest[j] += index * axis.strides[L::kRest];
        shared[j / 2] += index * axis.place_stride << j % 2 * 16;
        overlapping |= (index < overlap) << j;
      }
      summed_overlap |= axis.is_cut && axis.is_summed ? overlapping : 0;
      kept_overlap |= axis.is_cut && !axis.is_summed ? overlapping : 0;
    }
  }
};

// Given a plain sum, the compiler keeps each offset in two registers, and spills.
template <class Byte>
__device__ __forceinline__ Byte* moved(Byte* base, int32_t offset) {
  asm volatile("mad.wide.s32 %0, %1, 1, %0;" : "+l"(base) : "r"(offset));
  return base;
}

// Notes the offset of each of a tile's sums. It is odd if the last tile does not write that one.
__device__ __forceinline__ void locate_sums(const FoldArgs& args, int32_t* offsets) {
  for (uint32_t cell = threadIdx.x; cell < args.tile_sums; cell += kBlockThreads) {
    uint32_t left = cell;
    int32_t offset = 0;
#pragma unroll 1
    for (int a = 0; a < args.tile_rank; ++a) {
      const FoldArgs::TileAxis& axis = args.tile[a];
      if (axis.is_summed) continue;
      const uint32_t index = axis.cells.split(left);
      offset += index * axis.strides[L::kSums] + (axis.is_cut && index < args.kept.overlap);
    }
    offsets[cell] = offset;
  }
}

// Adds up the rows in shared memory, and writes their sums.
template <class T>
__device__ __forceinline__ void finish_tile(const FoldArgs& args, const double* rows,
                                            const int32_t* offsets, char* sums, bool is_last) {
  __shared__ double warp_sums[kBlockThreads / kWarpThreads];
  const uint32_t lanes = 1 << args.lane_bits;
  const uint32_t lane = threadIdx.x & (lanes - 1);
  for (uint32_t first = 0; first < args.tile_sums; first += kBlockThreads >> args.lane_bits) {
    const uint32_t own = first + (threadIdx.x >> args.lane_bits);
    const uint32_t cell = min(own, args.tile_sums - 1);
    const double* const row = rows + cell * (args.tile_terms | 1);
    double sum = 0;
#pragma unroll 4
    for (uint32_t k = lane; k < (own == cell ? args.tile_terms : 0); k += lanes) sum += row[k];
    for (uint32_t half = min(lanes, kWarpThreads) / 2; half > 0; half /= 2)
      sum += __shfl_xor_sync(kWholeWarp, sum, half);
    if (lanes > kWarpThreads) {
      const uint32_t warp = threadIdx.x / kWarpThreads;
      if (lane % kWarpThreads == 0) warp_sums[warp] = sum;
      __syncthreads();
      for (uint32_t k = 1; lane == 0 && k < lanes / kWarpThreads; ++k) sum += warp_sums[warp + k];
    }
    const int32_t offset = offsets[cell];
    if ((own != cell) | (lane != 0) | (offset & is_last)) continue;
    if (args.slices.divisor > 1) {
      *reinterpret_cast<double*>(sums + (offset & ~1)) = sum;
    } else {
      *reinterpret_cast<T*>(sums + (offset & ~1)) = number_cast<T>(sum);
    }
  }
}

// With a fourth block on a multiprocessor the registers would not suffice.
template <class T>
__global__ void __launch_bounds__(kBlockThreads, 3) fold(const __grid_constant__ FoldArgs args) {
  extern __shared__ uint4 memory[];
  double* const rows = reinterpret_cast<double*>(memory);
  int32_t* const offsets =
      reinterpret_cast<int32_t*>(rows + args.tile_sums * (args.tile_terms | 1));
  locate_sums(args, offsets);
  const Places places(args);
  uint32_t tile = blockIdx.x;
  const uint32_t slice = args.slices.split(tile);
  const uint32_t first_step = slice * args.slice_steps;
  const uint32_t end_step = min(first_step + args.slice_steps, args.summed.count);
  tile *= args.block_tiles;
  const uint32_t end_tile = min(tile + args.block_tiles, args.kept.count);

  // One lane asks for each of a warp's loads of the next tile; all lanes would crowd the L1 cache.
  // Their offsets are kept in shared memory, or the compiler would choose them anew at each step.
  __shared__ int32_t fetched[2][kBlockThreads];
#pragma unroll
  for (int j = 0; j < N; ++j) {
    if ((1u << threadIdx.x % N & 1u << j) == 0) continue;  // with ==, `places` goes to local memory
    fetched[0][threadIdx.x] = places.term[j];
    fetched[1][threadIdx.x] = places.mask[j];
  }

  const bool unwanted = !args.wanted;
  for (; tile < end_tile; ++tile) {
    int64_t origin[L::kOperands] = {};
    const bool is_last = args.kept.move(tile, origin) == 0;
    const uint32_t in_tile = places.inside & ~(is_last ? places.kept_overlap : 0);
    double sums[N] = {};
    int64_t at[L::kOperands] = {};
    uint32_t following = 0;
    for (uint32_t step = first_step; step < end_step; ++step) {
      if (following > 1) {
        --following;
#pragma unroll
        for (int k = 0; k < L::kOperands; ++k) at[k] += args.summed.axes[0].strides[k];
      } else {
#pragma unroll
        for (int k = 0; k < L::kOperands; ++k) at[k] = origin[k];
        following = args.summed.move(step, at);
      }
      const uint32_t valid = in_tile & ~(following == 0 ? places.summed_overlap : 0);
      const uint32_t stored = valid & args.rest_bits;
      const char* const terms = args.terms + at[L::kTerms];
      const uint8_t* const mask = args.mask + at[L::kMask];
      char* const rest = args.rest + at[L::kRest];
      __syncthreads();  // see Places
      T loaded[N];
      uint32_t selected[N];
#pragma unroll
      for (int j = 0; j < N; ++j) {
        loaded[j] = load_number_if<T>(true, moved(terms, places.term[j]));
        selected[j] = __ldg(moved(mask, places.mask[j]));
      }
      const bool has_step = step + 1 < end_step;
      if (threadIdx.x % kWarpThreads < N && (has_step || tile + 1 < end_tile)) {
        const auto next = [&](int k) {
          return has_step ? at[k] + args.summed.axes[0].strides[k]
                          : origin[k] + args.kept.axes[0].strides[k];
        };
        prefetch_to_l2(args.terms + next(L::kTerms) + fetched[0][threadIdx.x]);
        if (args.fetches_mask) prefetch_to_l2(args.mask + next(L::kMask) + fetched[1][threadIdx.x]);
      }
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const bool is_ours = (selected[j] >= args.least_true) ^ unwanted;
        if (valid >> j & 1) sums[j] += number_cast<double>(is_ours ? loaded[j] : T{});
        store_if(stored >> j & 1, reinterpret_cast<T*>(moved(rest, places.rest[j])),
                 is_ours ? T{} : loaded[j]);
      }
    }
    __syncthreads();
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (places.inside >> j & 1) rows[places.shared[j / 2] >> j % 2 * 16 & 0xffff] = sums[j];
    }
    __syncthreads();
    finish_tile<T>(args, rows, offsets, args.sums + origin[L::kSums] + slice * sizeof(double),
                   is_last);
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
  for (uint32_t first = lane; first < args.slices; first += kSlicesPerLane * kWarpThreads) {
    double loaded[kSlicesPerLane];
#pragma unroll
    for (int j = 0; j < kSlicesPerLane; ++j) {
      const uint32_t k = first + j * kWarpThreads;
      loaded[j] = load_if(k < args.slices, args.partial + cell * args.slices + k);
    }
#pragma unroll
    for (int j = 0; j < kSlicesPerLane; ++j) sum += loaded[j];
  }
  sum = warp_sum(sum);
  if (lane == 0)
    *reinterpret_cast<T*>(args.result + args.result_walk.offset_of(cell)) = number_cast<T>(sum);
}

class WhereGradLauncher final : public Kernel {
 public:
  WhereGradLauncher(const WhereGradLayout& layout, bool wanted)
      : mask_by_value_(layout.cells.operands[L::kMask].by_value),
        has_rest_(layout.rest.has_value()),
        finish_{nullptr, nullptr, static_cast<uint64_t>(layout.result.count), 1,
                DeviceWalk(layout.result)} {
    FoldTiles tiles(layout, kTileCells, kFoldRunCells);
    int64_t counts[] = {1, 1};
    for (const FoldTiles::Axis& axis : tiles.axes) counts[axis.is_summed()] *= axis.tiles();
    const auto [kept, steps] = counts;
    fits_ = std::max(kept, steps) <= INT32_MAX;
    if (!fits_) return;

    int64_t slices = std::max<int64_t>(
        std::min({kBlocksToFillDevice / kept, steps / 2, kMaxPartialSums / layout.result.count}),
        1);
    if (const int64_t waves = kept * slices / kResidentFoldBlocks; waves > 0 && slices > 1) {
      slices = std::max<int64_t>(waves * kResidentFoldBlocks / kept, 1);
    }
    finish_.slices = slices;
    args_.slices = Divider<uint32_t>(slices);
    args_.slice_steps = divide_up(steps, slices);
    args_.block_tiles =
        std::max<int64_t>(std::min<int64_t>(kFoldStepsPerBlock / std::max<int64_t>(steps, 1),
                                            kept / kBlocksToFillDevice),
                          1);
    args_.wanted = wanted;
    int64_t mask_cells = 1;
    for (const FoldTiles::Axis& axis : tiles.axes)
      mask_cells *= axis.strides[L::kMask] != 0 ? axis.extent : 1;
    args_.fetches_mask = mask_cells * kMostFetchedMaskRepeats >= layout.cells.count;
    args_.rest_bits = has_rest_ ? UINT32_MAX : 0;
    args_.kept.count = kept;
    args_.summed.count = steps;
    describe(tiles);
    grid_ = {divide_up(kept, args_.block_tiles) * slices, kBlockThreads,
             args_.tile_sums * int64_t((args_.tile_terms | 1) * sizeof(double) + sizeof(int32_t))};
    visit_float(layout.dtype, [&](auto tag) {
      fold_ = fold<typename decltype(tag)::type>;
      add_slices_ = add_slices<typename decltype(tag)::type>;
    });
    kTilesName.choose();
    if (finish_.slices > 1) kSlicesName.choose();
  }

  int64_t scratch_size(bool) const override {
    return finish_.slices > 1 ? finish_.slices * finish_.cells * sizeof(double) : 0;
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    if (!fits_) fail(Status::unsupported, "the gradient has more tiles than CUDA can count");
    FoldArgs args = args_;
    args.sums = finish_.slices > 1 ? static_cast<char*>(context.scratch) : operands[L::kSums];
    args.terms = operands[L::kTerms];
    args.mask = reinterpret_cast<const uint8_t*>(operands[mask_by_value_ ? L::kTerms : L::kMask]);
    args.least_true = !mask_by_value_ ? 1 : *operands[L::kMask] != 0 ? 0 : 256;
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
    while (args_.tile_sums << (args_.lane_bits + 1) <= kBlockThreads) ++args_.lane_bits;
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
      if (steps.rank == 0) {
        steps.overlap = axis.tiles() * axis.tile - axis.extent;
        for (int k = 0; k < L::kOperands; ++k) steps.overlap_bytes[k] = strides[k] * steps.overlap;
      }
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

KernelPointer plan_where_grad(const WhereGradLayout& layout, bool wanted) {
  return std::make_unique<WhereGradLauncher>(layout, wanted);
}

}  // namespace pyops::cuda

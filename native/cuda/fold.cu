// Masked sums in double precision, with no atomics: the layout alone fixes the order of each sum.
//
// A block takes some result cells and one slice of their terms. Each cell has a power of two of
// lanes, whose sums meet in a tree. If there are several slices, a second launch adds them up.

#include <algorithm>

#include "cuda/fold.h"
#include "cuda/runtime.h"
#include "cuda/tuning.h"
#include "cuda/walk.cuh"

namespace pyops::cuda {
namespace {

struct FoldArgs {
  char* result;
  const char* values;
  const uint8_t* mask;  // null if every cell has `mask_value`
  double* partial;      // [cell][slice], if there are several
  int mask_value;
  int wanted;
  uint64_t cells;
  uint64_t terms;
  uint64_t slice_terms;
  uint32_t slices;
  uint32_t lanes;
  uint32_t lane_step;  // threads from one lane of a cell to the next
  uint32_t cell_step;  // and from one cell to the next
  DeviceWalk result_walk, values_kept, values_summed, mask_kept, mask_summed;
};

template <class T>
__global__ void __launch_bounds__(kBlockThreads) fold(const __grid_constant__ FoldArgs args) {
  constexpr int N = kUnitsPerThread;
  __shared__ double sums[kBlockThreads];
  const uint32_t block_cells = kBlockThreads / args.lanes;
  const uint32_t slice = blockIdx.x % args.slices;
  const uint32_t lane = threadIdx.x / args.lane_step % args.lanes;
  const uint64_t cell =
      uint64_t{blockIdx.x / args.slices} * block_cells + threadIdx.x / args.cell_step % block_cells;
  const uint64_t end = cell < args.cells ? min(args.terms, (slice + 1) * args.slice_terms) : 0;
  const char* const values = args.values + args.values_kept.offset_of(cell);
  const uint8_t* const mask = args.mask + args.mask_kept.offset_of(cell);

  double sum = 0;
  for (uint64_t first = slice * args.slice_terms + lane; first < end; first += N * args.lanes) {
    uint64_t term[N];
    int64_t value_at[N];
    int64_t mask_at[N];
#pragma unroll
    for (int j = 0; j < N; ++j) term[j] = first + j * args.lanes;
    args.values_summed.locate(term, value_at);
    args.mask_summed.locate(term, mask_at);
    T loaded[N];
    uint8_t selected[N];
#pragma unroll
    for (int j = 0; j < N; ++j) {
      loaded[j] = load_number_if<T>(term[j] < end, values + value_at[j]);
      selected[j] =
          args.mask_value | load_if((term[j] < end) & (args.mask != nullptr), mask + mask_at[j]);
    }
#pragma unroll
    for (int j = 0; j < N; ++j)
      sum += (selected[j] != 0) == args.wanted ? number_cast<double>(loaded[j]) : 0;
  }

  for (uint32_t half = args.lanes / 2; half > 0; half /= 2) {
    if (lane >= half && lane < 2 * half) sums[threadIdx.x] = sum;
    __syncthreads();
    if (lane < half) sum += sums[threadIdx.x + half * args.lane_step];
  }
  if (lane != 0 || cell >= args.cells) return;
  if (args.slices > 1) {
    args.partial[cell * args.slices + slice] = sum;
  } else {
    *reinterpret_cast<T*>(args.result + args.result_walk.offset_of(cell)) = number_cast<T>(sum);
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
  for (uint32_t k = lane; k < args.slices; k += kWarpThreads)
    sum += args.partial[cell * args.slices + k];
  sum = warp_sum(sum);
  if (lane == 0)
    *reinterpret_cast<T*>(args.result + args.result_walk.offset_of(cell)) = number_cast<T>(sum);
}

// The least power of two that is at least `count`, or `limit`.
uint32_t threads_for(int64_t count, uint32_t limit) {
  uint32_t threads = 1;
  while (threads < count && threads < limit) threads *= 2;
  return threads;
}

class FoldLauncher final : public Launcher {
 public:
  FoldLauncher(const FoldLayout& layout, bool wanted, bool mask_by_value)
      : mask_by_value_(mask_by_value) {
    const int64_t cells = layout.result.count;
    const int64_t terms = layout.values.summed.count;
    // Neighbouring threads follow whichever of the cells and the terms are neighbours in memory.
    if (layout.inner == 1) {
      args_.lanes = threads_for(terms / kUnitsPerThread, kBlockThreads);
      args_.lane_step = 1;
      args_.cell_step = args_.lanes;
    } else {
      const uint32_t most_lanes = kBlockThreads / threads_for(layout.inner, kWarpThreads);
      args_.lanes = threads_for(terms / kFoldTermsPerThread, most_lanes);
      args_.lane_step = kBlockThreads / args_.lanes;
      args_.cell_step = 1;
    }
    const int64_t unsliced = divide_up(cells, kBlockThreads / args_.lanes);
    args_.slices = std::max<int64_t>(
        std::min({kBlocksToFillDevice / unsliced, terms / (args_.lanes * kFoldTermsPerThread),
                  kMaxPartialSums / cells}),
        1);
    args_.slice_terms = divide_up(terms, args_.slices);
    args_.wanted = wanted;
    args_.cells = cells;
    args_.terms = terms;
    args_.result_walk = DeviceWalk(layout.result);
    args_.values_kept = DeviceWalk(layout.values.kept);
    args_.values_summed = DeviceWalk(layout.values.summed);
    args_.mask_kept = DeviceWalk(layout.mask.kept);
    args_.mask_summed = DeviceWalk(layout.mask.summed);
    blocks_ = unsliced * args_.slices;
    visit_float(layout.dtype, [&](auto tag) {
      fold_ = fold<typename decltype(tag)::type>;
      add_slices_ = add_slices<typename decltype(tag)::type>;
    });
  }

  int64_t scratch_size() const override {
    return args_.slices > 1 ? args_.slices * args_.cells * sizeof(double) : 0;
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    FoldArgs args = args_;
    for (const DeviceWalk* walk : {&args.result_walk, &args.values_kept, &args.values_summed,
                                   &args.mask_kept, &args.mask_summed}) {
      walk->require_fit();
    }
    args.result = operands[0];
    args.values = operands[1];
    args.mask = mask_by_value_ ? nullptr : reinterpret_cast<const uint8_t*>(operands[2]);
    args.mask_value = mask_by_value_ && *operands[2] != 0;
    args.partial = static_cast<double*>(context.scratch);
    launch(fold_, {blocks_, kBlockThreads}, context.stream, args);
    if (args.slices == 1) return;
    launch(add_slices_, {divide_up(args.cells * kWarpThreads, kBlockThreads), kBlockThreads},
           context.stream, {args.result, args.partial, args.cells, args.slices, args.result_walk});
  }

 private:
  FoldArgs args_{};
  bool mask_by_value_;
  int64_t blocks_;
  void (*fold_)(FoldArgs);
  void (*add_slices_)(FinishArgs);
};

}  // namespace

std::unique_ptr<const Launcher> plan_fold(const FoldLayout& layout, bool wanted,
                                          bool mask_by_value) {
  return std::make_unique<FoldLauncher>(layout, wanted, mask_by_value);
}

}  // namespace pyops::cuda

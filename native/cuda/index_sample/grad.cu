// index_sample's gradient where a group has few slots. The indices alone fix the order
// of each sum, and dx is written once, with no pass to clear it.

#include <algorithm>
#include <cstdlib>

#include "cuda/index_sample/grad.cuh"
#include "cuda/index_sample/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kThreadsName{Device::cuda, "index_sample.grad_threads"};
const KernelName kTeamsName{Device::cuda, "index_sample.grad_teams"};
const KernelName kWarpsName{Device::cuda, "index_sample.grad_warps"};
const KernelName kSlicesName{Device::cuda, "index_sample.grad_slices"};

constexpr int kThreadGroupBlock = 128;

struct ScatterArgs {
  Divider<uint32_t> slots;
  // Of a group's picks. With several, their sums go to partial[slice][group][slot].
  uint32_t slices;
  uint64_t slice_picks;
  uint32_t rows;            // the groups that a warp or a thread takes as one
  Divider<uint32_t> picks;  // of a group, if those are several
  uint32_t team_shift;      // log2 of the threads that share a group
  void* partial;
  Scatter scatter;
};

// A thread per group, or per run of groups with so few picks that it loads them at once. With
// kTeams, neighbouring threads take a group's picks in turn, each into sums of its own.
template <class Sum, bool kTeams>
__global__ void __launch_bounds__(kThreadGroupBlock)
    scatter_by_thread(const __grid_constant__ ScatterArgs args) {
  constexpr int N = kPicksPerThread;
  // So that a slot's lanes and a lane's slots both spread over banks.
  constexpr int kPitch = kWarpThreads + 1;
  extern __shared__ uint4 memory[];
  const Scatter& scatter = args.scatter;
  const uint32_t slots = args.slots.divisor;
  const uint32_t lane = threadIdx.x % kWarpThreads;
  Sum* const sums = reinterpret_cast<Sum*>(memory) + threadIdx.x / kWarpThreads * slots * kPitch;
  const uint32_t shift = kTeams ? args.team_shift : 0;
  const uint32_t team = 1u << shift;
  const uint32_t member = lane & (team - 1);
  const uint32_t run = kTeams ? 1 : args.rows;
  const uint64_t number = ((uint64_t{blockIdx.x} * kThreadGroupBlock + threadIdx.x) >> shift) * run;
  const Scatter::Group group = scatter.group(number);
  const auto groups_from = [&](uint64_t first, uint64_t most) -> uint32_t {
    return first < scatter.groups ? min(scatter.groups - first, most) : 0;
  };

  for (uint32_t k = 0; k < slots; ++k) sums[k * kPitch + lane] = 0;
  const uint64_t end = groups_from(number, run) * scatter.picks;
  for (uint64_t first = member; first < end; first += N * team) {
    int64_t slot[N];
    Sum term[N];
    run > 1 ? scatter.load_rows(group, args.picks, 0, 1, end, slot, term)
            : scatter.load(group, first, team, end, slot, term);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (slot[j] >= 0) sums[static_cast<uint32_t>(slot[j]) * kPitch + lane] += term[j];
    }
  }
  __syncwarp();

  const auto total = [&](uint32_t slot, uint32_t owner) {
    const Sum* const parts = sums + slot * kPitch + (owner << shift);
    Sum sum = kTeams ? parts[0] + parts[1] : parts[0];
#pragma unroll 1
    for (uint32_t k = 2; k < team; k += 2) sum += parts[k] + parts[k + 1];
    return sum;
  };
  const uint32_t own = lane >> shift;
  const uint64_t warp_first = number - own * run;
  const uint32_t rows = groups_from(warp_first, (kWarpThreads >> shift) * run);
  const uint32_t extent = scatter.indices.rule.extent;
  const DeviceWalk& walk = scatter.dx_groups;
  if (scatter.slot_stride == scatter.dtype.size && walk.rank == 1 &&
      walk.steps[0].stride == extent * scatter.slot_stride) {
    const int64_t start = warp_first * walk.steps[0].stride;
    for (uint32_t k = lane; k < rows * extent; k += kWarpThreads) {
      uint32_t owner = k;
      const uint32_t slot = args.slots.split(owner);
      scatter.store(start + k * scatter.dtype.size, total(slot, owner));
    }
  } else if (own < rows) {
    const int64_t row = scatter.dx_groups.offset_of(number);
    for (uint32_t k = member; k < slots; k += team)
      scatter.store(row + k * scatter.slot_stride, total(k, own));
  }
}

// The same sum for every lane that shares a slot with one of the `late` lanes. For a few of those
// this is quicker than __match_any_sync.
template <class Sum>
__device__ __forceinline__ Sum sum_of_slot(int slot, Sum term, uint32_t late) {
  uint32_t same = 1u << threadIdx.x;
  while (late != 0) {
    const bool shares = slot == __shfl_sync(kWholeWarp, slot, __ffs(late) - 1);
    const uint32_t sharers = __ballot_sync(kWholeWarp, shares);
    if (shares) same = sharers;
    late &= ~sharers;
  }
  term = sum_with_peers(same & ~1u << threadIdx.x, term);
  return __shfl_sync(kWholeWarp, term, __ffs(same) - 1);
}

// Adds a term per lane, and returns how many lanes found their slot taken.
//
// Comparing lanes is slow, so a lane first takes its slot's sum and leaves a mark, and lanes are
// compared only if one finds a mark. That is a NaN, so a sum that happens to equal it rightly
// stays.
template <class Sum>
__device__ __forceinline__ int add_terms(Sum* sums, int slot, Sum term) {
  using Bits = std::conditional_t<sizeof(Sum) == 4, unsigned, unsigned long long>;
  constexpr Bits kMark = ~Bits{0};
  const Bits taken = slot >= 0 ? atomicExch(reinterpret_cast<Bits*>(sums + slot), kMark) : 0;
  const uint32_t late = __ballot_sync(kWholeWarp, taken == kMark);
  if (late != 0) term = sum_of_slot(slot, term, late);
  __syncwarp();
  if (slot >= 0 && taken != kMark) sums[slot] = bit_cast<Sum>(taken) + term;
  __syncwarp();
  return __popc(late);
}

// The same, for lanes that are likely to share slots.
template <class Sum, int N>
__device__ __forceinline__ int add_crowded_terms(Sum* sums, const int64_t (&slots)[N],
                                                 const Sum (&terms)[N]) {
  uint32_t same[N];
#pragma unroll
  for (int j = 0; j < N; ++j) same[j] = __match_any_sync(kWholeWarp, static_cast<int>(slots[j]));
  bool follows = false;
#pragma unroll
  for (int j = 0; j < N; ++j) {
    const int slot = slots[j];
    follows = slot >= 0 && (same[j] & ((1u << threadIdx.x) - 1)) != 0;
    const Sum sum = sum_with_peers(slot < 0 ? 0 : same[j] & ~1u << threadIdx.x, terms[j]);
    if (slot >= 0 && !follows) sums[slot] += sum;
    __syncwarp();
  }
  return __popc(__ballot_sync(kWholeWarp, follows));
}

// A block of one warp per slice of a group, or with kRuns per run of groups.
template <class Sum, bool kRuns>
__global__ void __launch_bounds__(kWarpThreads)
    scatter_by_warp(const __grid_constant__ ScatterArgs args) {
  constexpr int N = kPicksPerThread;
  constexpr uint32_t V = kUnitsPerVector<Sum>;
  extern __shared__ uint4 memory[];
  const Scatter& scatter = args.scatter;
  const uint64_t number = uint64_t{blockIdx.x / args.slices} * args.rows;
  const uint32_t slice = blockIdx.x % args.slices;
  const uint32_t rows = min(scatter.groups - number, uint64_t{args.rows});
  const uint32_t slots = rows * args.slots.divisor;
  const Scatter::Group group = scatter.group(number);
  const int64_t row = scatter.dx_groups.offset_of(number);
  const uint32_t skew = misalignment(scatter.dx + row, sizeof(uint4)) / scatter.dtype.size;
  Sum* const sums = reinterpret_cast<Sum*>(memory) + skew;

  const uint64_t begin = slice * args.slice_picks;
  const uint64_t end = min(rows * scatter.picks, begin + args.slice_picks);
  scatter.prefetch(group, begin + threadIdx.x * N, end);
  int late = 0;
  for (uint32_t k = threadIdx.x; k * V < skew + slots; k += kWarpThreads) memory[k] = {};
  __syncwarp();
  for (uint64_t first = begin; first < end; first += N * kWarpThreads) {
    scatter.prefetch(group, first + (kWarpThreads + threadIdx.x) * N, end);
    int64_t slot[N];
    Sum term[N];
    if constexpr (!kRuns) {
      scatter.load(group, first + threadIdx.x, kWarpThreads, end, slot, term);
    } else {
      scatter.load_rows(group, args.picks, first + threadIdx.x, kWarpThreads, end, slot, term);
    }
    if (late >= kCrowdedLanes) {
      late = add_crowded_terms(sums, slot, term);
    } else {
#pragma unroll
      for (int j = 0; j < N; ++j) {
        if (!kRuns || first + j * kWarpThreads < end)
          late = add_terms(sums, static_cast<int>(slot[j]), term[j]);
      }
    }
  }

  if (args.slices > 1) {
    Sum* const partial =
        static_cast<Sum*>(args.partial) + (slice * scatter.groups + number) * slots;
    for (uint32_t k = threadIdx.x; k < slots; k += kWarpThreads) partial[k] = sums[k];
  } else if (scatter.slot_stride != scatter.dtype.size) {
    for (uint32_t k = threadIdx.x; k < slots; k += kWarpThreads)
      scatter.store(row + k * scatter.slot_stride, sums[k]);
  } else if (sizeof(Sum) == 8 || scatter.dtype.size == 4) {
    write_sums(reinterpret_cast<Sum*>(scatter.dx + row), sums, slots);
  } else if constexpr (sizeof(Sum) == 4) {
    scatter.dtype.kind == Kind::bfloat
        ? write_sums(reinterpret_cast<BFloat16*>(scatter.dx + row), sums, slots)
        : write_sums(reinterpret_cast<Half*>(scatter.dx + row), sums, slots);
  }
}

// A thread per slot.
template <class Sum>
__global__ void __launch_bounds__(kBlockThreads)
    add_slices(const __grid_constant__ ScatterArgs args) {
  const Scatter& scatter = args.scatter;
  const uint32_t cells = scatter.groups * args.slots.divisor;
  uint32_t cell = blockIdx.x * kBlockThreads + threadIdx.x;
  if (cell >= cells) return;
  double sum = 0;
#pragma unroll 16
  for (uint32_t k = 0; k < args.slices; ++k)
    sum += __ldg(static_cast<const Sum*>(args.partial) + k * cells + cell);
  const uint32_t slot = args.slots.split(cell);
  scatter.store(scatter.dx_groups.offset_of(cell) + slot * scatter.slot_stride, sum);
}

// A team reads neighbouring picks. That gains nothing where neighbouring groups lie closer.
uint32_t team_shift_for(const IndexSampleGradLayout& layout) {
  const auto inner = [](const Walk& walk) { return std::abs(walk.steps[0].stride); };
  if (inner(layout.grad.picks) + inner(layout.index.picks) >=
      inner(layout.grad.groups) + inner(layout.index.groups)) {
    return 0;
  }
  uint32_t shift = 0;
  for (int team = 2; team <= kWarpThreads; team *= 2)
    shift += kPicksPerSquaredTeam * team * team <= layout.picks();
  return shift;
}

template <class Sum>
class ScatterLauncher final : public Kernel {
 public:
  explicit ScatterLauncher(const IndexSampleGradLayout& layout)
      : args_{Divider<uint32_t>(layout.rule.extent), 1, 0, 1, {}, 0, nullptr, Scatter(layout)} {
    const int64_t slots = layout.rule.extent;
    const int64_t groups = layout.groups();
    const int64_t bytes = slots * sizeof(Sum);
    const bool is_sparse = (4 * layout.picks() <= slots || layout.picks() == 1) &&
                           groups >= kManyGroups && rows_follow(layout);
    const uint32_t shift = team_shift_for(layout);
    const bool fills_device =
        groups >= kManyGroups || groups << shift >= kWarpsToFillDevice * kWarpThreads;
    if (bytes <= kThreadGroupBytes && !is_sparse &&
        (fills_device || layout.picks() <= kWarpThreads)) {
      if (groups >= kManyGroups && layout.picks() > 0 && rows_follow(layout)) {
        args_.rows = std::max<int64_t>(kPicksPerThread / layout.picks(), 1);
        args_.picks = Divider<uint32_t>(layout.picks());
        args_.slots = Divider<uint32_t>(args_.rows * slots);
      }
      args_.team_shift = shift;
      (shift > 0 ? kTeamsName : kThreadsName).choose();
      kernel_ = shift > 0 ? scatter_by_thread<Sum, true> : scatter_by_thread<Sum, false>;
      grid_ = {divide_up(groups << shift, args_.rows * kThreadGroupBlock), kThreadGroupBlock,
               kThreadGroupBlock / kWarpThreads * (kWarpThreads + 1) * args_.rows * bytes};
      return;
    }
    // A slice has more picks than slots, so that its partial sums cost less than its picks.
    const int64_t worthwhile =
        layout.picks() / std::max<int64_t>(2 * slots, kPicksPerThread * kWarpThreads);
    args_.slices = std::max<int64_t>(std::min(kWarpsToFillDevice / groups, worthwhile), 1);
    args_.slice_picks = divide_up(layout.picks(), args_.slices);
    if (args_.slices == 1 && layout.picks() > 0 && rows_follow(layout)) {
      const int64_t most = std::min(
          {kWarpTileBytes / bytes, kWarpTilePicks / layout.picks(), groups / kWarpsToFillDevice});
      args_.rows = std::max<int64_t>(most, 1);
      if (args_.rows > 1) args_.picks = Divider<uint32_t>(layout.picks());
      args_.slice_picks *= args_.rows;
    }
    kernel_ = args_.rows > 1 ? scatter_by_warp<Sum, true> : scatter_by_warp<Sum, false>;
    grid_ = {divide_up(groups, args_.rows) * args_.slices, kWarpThreads,
             args_.rows * bytes + kSumsMargin};
    kWarpsName.choose();
    if (args_.slices > 1) kSlicesName.choose();
  }

  int64_t scratch_size(bool) const override {
    return args_.slices > 1 ? args_.slices * cells() * sizeof(Sum) : 0;
  }

  void run(char* const* operands, const Context& context) const override {
    ScatterArgs args = args_;
    args.scatter.bind(operands);
    args.partial = context.scratch;
    launch(kernel_, grid_, context.stream, args);
    if (args.slices == 1) return;
    launch(add_slices<Sum>, {divide_up(cells(), kBlockThreads), kBlockThreads}, context.stream,
           args);
  }

 private:
  int64_t cells() const { return args_.scatter.groups * args_.slots.divisor; }

  ScatterArgs args_;
  Grid grid_{};
  void (*kernel_)(ScatterArgs);
};

}  // namespace

KernelPointer plan_indexed(const IndexSampleGradLayout& layout) {
  if (layout.sorts) return plan_rows(layout);
  const bool wide = layout.dtype.size == 8;
  const int64_t bytes = layout.rule.extent * layout.dtype.sum_size();
  if (bytes > kMostWarpGroupBytes) {
    if (auto blocks = plan_block_scatter(layout)) return blocks;
  }
  if (bytes + kSumsMargin > kSharedBytes) return plan_long_scatter(layout);
  if (wide) return std::make_unique<ScatterLauncher<double>>(layout);
  return std::make_unique<ScatterLauncher<float>>(layout);
}

}  // namespace pyops::cuda

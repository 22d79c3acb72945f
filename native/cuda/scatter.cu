// index_sample's gradient where a group's slots fit shared memory. The indices alone fix the order
// of each sum, and dx is written once, with no pass to clear it.

#include <algorithm>

#include "cuda/scatter.cuh"

namespace pyops::cuda {
namespace {

constexpr int kThreadGroupBlock = 128;

struct ScatterArgs {
  Divider<uint32_t> slots;
  uint32_t
      slices;  // of a group's picks; with several, their sums go to partial[slice][group][slot]
  uint64_t slice_picks;
  void* partial;
  Scatter scatter;
};

// A thread per group, for many groups of a few slots.
template <class Sum>
__global__ void __launch_bounds__(kThreadGroupBlock)
    scatter_by_thread(const __grid_constant__ ScatterArgs args) {
  constexpr int N = kPicksPerThread;
  constexpr int kPitch =
      kWarpThreads + 1;  // so that a slot's lanes and a lane's slots both spread over banks
  extern __shared__ uint4 memory[];
  const Scatter& scatter = args.scatter;
  const uint32_t slots = args.slots.divisor;
  const uint32_t lane = threadIdx.x % kWarpThreads;
  Sum* const sums = reinterpret_cast<Sum*>(memory) + threadIdx.x / kWarpThreads * slots * kPitch;
  const uint64_t number = uint64_t{blockIdx.x} * kThreadGroupBlock + threadIdx.x;
  const Scatter::Group group = scatter.group(number);

  for (uint32_t k = 0; k < slots; ++k) sums[k * kPitch + lane] = 0;
  const uint64_t end = number < scatter.groups ? scatter.picks : 0;
  for (uint64_t first = 0; first < end; first += N) {
    int64_t slot[N];
    Sum term[N];
    scatter.load(group, first, 1, end, slot, term);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (slot[j] >= 0) sums[static_cast<uint32_t>(slot[j]) * kPitch + lane] += term[j];
    }
  }
  __syncwarp();

  const int64_t row = scatter.dx_groups.offset_of(number);
  const uint64_t warp_first = number - lane;
  const uint32_t rows =
      warp_first < scatter.groups ? min(scatter.groups - warp_first, uint64_t{kWarpThreads}) : 0;
  const DeviceWalk& walk = scatter.dx_groups;
  if (scatter.slot_stride == scatter.dtype.size && walk.rank == 1 &&
      walk.steps[0].stride == slots * scatter.slot_stride) {
    const int64_t start = warp_first * walk.steps[0].stride;
    for (uint32_t k = lane; k < rows * slots; k += kWarpThreads) {
      uint32_t owner = k;
      const uint32_t slot = args.slots.split(owner);
      scatter.store(start + k * scatter.dtype.size, sums[slot * kPitch + owner]);
    }
  } else if (lane < rows) {
    for (uint32_t k = 0; k < slots; ++k)
      scatter.store(row + k * scatter.slot_stride, sums[k * kPitch + lane]);
  }
}

// Gives each lane the sum of its own term and those of its `later` peers, in a fixed tree.
template <class Sum>
__device__ __forceinline__ Sum sum_with_peers(uint32_t later, Sum term) {
#pragma unroll
  for (int stretch = 1; stretch < kWarpThreads; stretch *= 2) {
    // A term now stands for `stretch` peers, and `later` begins with the peer after those.
    const Sum more = __shfl_sync(kWholeWarp, term, (__ffs(later) - 1) & (kWarpThreads - 1));
    if (later != 0) term += more;
#pragma unroll
    for (int k = 0; k < stretch; ++k) later &= later - 1;
    if (!__any_sync(kWholeWarp, later != 0)) break;
  }
  return term;
}

// The same sum for every lane that shares the slot.
template <class Sum>
__device__ __forceinline__ Sum sum_of_slot(int slot, Sum term) {
  const uint32_t same = __match_any_sync(kWholeWarp, slot);
  term = sum_with_peers(slot < 0 ? 0 : same & ~1u << threadIdx.x, term);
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
  if (late != 0) term = sum_of_slot(slot, term);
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

// A block of one warp per slice of a group.
template <class Sum>
__global__ void __launch_bounds__(kWarpThreads)
    scatter_by_warp(const __grid_constant__ ScatterArgs args) {
  constexpr int N = kPicksPerThread;
  constexpr uint32_t V = kUnitsPerVector<Sum>;
  extern __shared__ uint4 memory[];
  Sum* const sums = reinterpret_cast<Sum*>(memory);
  const Scatter& scatter = args.scatter;
  const uint32_t slots = args.slots.divisor;
  const uint32_t number = blockIdx.x / args.slices;
  const uint32_t slice = blockIdx.x % args.slices;
  const Scatter::Group group = scatter.group(number);

  const uint64_t begin = slice * args.slice_picks;
  const uint64_t end = min(scatter.picks, begin + args.slice_picks);
  scatter.prefetch(group, begin + threadIdx.x * N, end);
  int late = 0;
  for (uint32_t k = threadIdx.x; k * V < slots; k += kWarpThreads) memory[k] = {};
  __syncwarp();
  for (uint64_t first = begin; first < end; first += N * kWarpThreads) {
    scatter.prefetch(group, first + (kWarpThreads + threadIdx.x) * N, end);
    int64_t slot[N];
    Sum term[N];
    scatter.load(group, first + threadIdx.x, kWarpThreads, end, slot, term);
    if (late >= kCrowdedLanes) {
      late = add_crowded_terms(sums, slot, term);
    } else {
#pragma unroll
      for (int j = 0; j < N; ++j) late = add_terms(sums, static_cast<int>(slot[j]), term[j]);
    }
  }

  if (args.slices > 1) {
    Sum* const partial =
        static_cast<Sum*>(args.partial) + (slice * scatter.groups + number) * slots;
    for (uint32_t k = threadIdx.x; k < slots; k += kWarpThreads) partial[k] = sums[k];
    return;
  }
  const int64_t row = scatter.dx_groups.offset_of(number);
  const bool in_vectors = scatter.dtype.size == sizeof(Sum) && scatter.slot_stride == sizeof(Sum) &&
                          misalignment(scatter.dx + row, sizeof(uint4)) == 0;
  const uint32_t vectors = in_vectors ? slots / V : 0;
#pragma unroll 8
  for (uint32_t k = threadIdx.x; k < vectors; k += kWarpThreads)
    reinterpret_cast<uint4*>(scatter.dx + row)[k] = memory[k];
  for (uint32_t k = vectors * V + threadIdx.x; k < slots; k += kWarpThreads)
    scatter.store(row + k * scatter.slot_stride, sums[k]);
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

template <class Sum>
class ScatterLauncher final : public Launcher {
 public:
  explicit ScatterLauncher(const ScatterLayout& layout)
      : args_{Divider<uint32_t>(layout.rule.extent), 1, 0, nullptr, Scatter(layout)} {
    const int64_t slots = layout.rule.extent;
    const int64_t groups = layout.groups();
    const int64_t bytes = slots * sizeof(Sum);
    if (bytes <= kThreadGroupBytes && (groups >= kManyGroups || layout.picks() <= kWarpThreads)) {
      kernel_ = scatter_by_thread<Sum>;
      grid_ = {divide_up(groups, kThreadGroupBlock), kThreadGroupBlock,
               kThreadGroupBlock / kWarpThreads * (kWarpThreads + 1) * bytes};
      return;
    }
    // A slice has more picks than slots, so that its partial sums cost less than its picks.
    const int64_t worthwhile =
        layout.picks() / std::max<int64_t>(2 * slots, kPicksPerThread * kWarpThreads);
    args_.slices = std::max<int64_t>(std::min(kWarpsToFillDevice / groups, worthwhile), 1);
    args_.slice_picks = divide_up(layout.picks(), args_.slices);
    kernel_ = scatter_by_warp<Sum>;
    grid_ = {groups * args_.slices, kWarpThreads,
             divide_up(bytes, sizeof(uint4)) * int64_t{sizeof(uint4)}};
  }

  int64_t scratch_size() const override {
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

std::unique_ptr<const Launcher> plan_indexed(const ScatterLayout& layout) {
  const bool wide = layout.dtype.size == 8;
  if (layout.rule.extent * (wide ? 8 : 4) > kSharedBytes) return plan_long_scatter(layout);
  if (wide) return std::make_unique<ScatterLauncher<double>>(layout);
  return std::make_unique<ScatterLauncher<float>>(layout);
}

}  // namespace pyops::cuda

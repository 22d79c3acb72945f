// The medians of lines. The two middle keys are found a byte at a time, each pass counting the next
// bytes of the keys that match so far. Nothing is copied or sorted.

#include <algorithm>

#include "cuda/pad_computed/plan.h"
#include "cuda/pad_computed/teams.cuh"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "pad_computed.median"};

constexpr int kBins = 256;
constexpr int kMostTeams = 8;
constexpr int kMostThreads = 1024;

struct MedianArgs {
  Statistic statistic;
  char* first;
  int64_t line_count;
  Teams teams;
  DeviceWalk lines;
};

// A whole warp finds the bin that holds `rank`, and takes the bins before it off the rank.
__device__ __forceinline__ void choose_bin(const uint32_t* counts, uint32_t& rank, uint32_t& bin) {
  constexpr int N = kBins / kWarpThreads;
  const uint32_t lane = threadIdx.x % kWarpThreads;
  const uint32_t wanted = rank;
  uint32_t own = 0;
  for (int j = 0; j < N; ++j) own += counts[lane * N + j];
  uint32_t through = own;
  for (uint32_t distance = 1; distance < kWarpThreads; distance *= 2) {
    const uint32_t passed = __shfl_up_sync(kWholeWarp, through, distance);
    if (lane >= distance) through += passed;
  }
  __syncwarp();
  uint32_t rest = wanted - (through - own);
  if (rest >= own) return;
  uint32_t k = lane * N;
  while (rest >= counts[k]) rest -= counts[k++];
  rank = rest;
  bin = k;
}

template <class Order>
__global__ void __launch_bounds__(kMostThreads)
    find_medians(const __grid_constant__ MedianArgs args) {
  using Key = typename Order::State;
  __shared__ uint32_t counts[kMostTeams * 2][kBins + 1];
  __shared__ uint32_t ranks[kMostTeams * 2];
  __shared__ uint32_t bins[kMostTeams * 2];
  const Statistic& statistic = args.statistic;
  const Order order(statistic);
  const Teams teams = args.teams;
  const uint32_t pair = 2 * teams.team();
  const int64_t line = int64_t{blockIdx.x} * teams.per_block + teams.team();
  const int64_t count = line < args.line_count ? statistic.count : 0;
  char* const start = args.first + args.lines.offset_of(line);
  if (teams.member() < 2) ranks[pair + teams.member()] = (statistic.count - 1 + teams.member()) / 2;

  Key low = 0;
  Key high = 0;
  Key known = 0;  // a mask of the bytes that are found
  bool saw_greatest = false;
#pragma unroll 1
  for (int shift = 8 * sizeof(Key) - 8; shift >= 0; shift -= 8) {
    for (uint32_t k = threadIdx.x; k < 2 * teams.per_block * kBins; k += blockDim.x) {
      counts[k / kBins][k % kBins] = 0;
    }
    __syncthreads();
    teams.for_cells<Key>(start + statistic.first, statistic.stride, 0, count, [&](Key cell) {
      const Key key = order.of(cell);
      const uint32_t bin = static_cast<uint8_t>(key >> shift);
      saw_greatest |= key == Order::kNan;
      if ((key & known) == low) atomicAdd(&counts[pair][bin], 1u);
      if ((key & known) == high) atomicAdd(&counts[pair + 1][bin], 1u);
    });
    __syncthreads();
    for (uint32_t k = threadIdx.x / kWarpThreads; k < 2 * teams.per_block;
         k += blockDim.x / kWarpThreads) {
      choose_bin(counts[k], ranks[k], bins[k]);
    }
    __syncthreads();
    if (count == 0) continue;
    low |= Key(bins[pair]) << shift;
    high |= Key(bins[pair + 1]) << shift;
    known |= Key{0xff} << shift;
  }

  // The word that keeps the teams' bins in different banks passes the news of a NaN.
  if (teams.member() == 0) counts[pair][kBins] = 0;
  __syncthreads();
  if (saw_greatest) atomicAdd(&counts[pair][kBins], 1u);
  __syncthreads();
  if (count == 0 || teams.member() != 0) return;
  statistic.write(start, order.median(statistic.dtype, low, high, counts[pair][kBins] != 0));
}

class MedianLauncher final : public Kernel {
 public:
  MedianLauncher(const Statistic& statistic, const Walk& lines) {
    Teams& teams = args_.teams;
    teams.side_by_side = lie_side_by_side(lines, statistic.stride);
    // A few long lines have a block each.
    const bool alone = lines.count < kBlockThreads && statistic.count > kMostThreads;
    teams.per_block = alone ? 1 : kMostTeams;
    teams.members = std::max<uint32_t>(power_of_two_for(statistic.count / kStatisticTermsPerThread,
                                                        kMostThreads / teams.per_block),
                                       kWarpThreads);
    args_.statistic = statistic;
    args_.line_count = lines.count;
    args_.lines = DeviceWalk(lines);
    visit_order(statistic.dtype,
                [&](auto tag) { kernel_ = find_medians<typename decltype(tag)::type>; });
    kName.choose();
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    args_.lines.require_fit();
    if (args_.statistic.count > UINT32_MAX) {
      fail(Status::unsupported, "on CUDA a median takes fewer than 2^32 cells; give a stat_length");
    }
    MedianArgs args = args_;
    args.first = operands[0];
    const int threads = args.teams.per_block * args.teams.members;
    launch(kernel_, {divide_up(args.line_count, args.teams.per_block), threads}, context.stream,
           args);
  }

 private:
  MedianArgs args_{};
  void (*kernel_)(MedianArgs);
};

}  // namespace

KernelPointer plan_medians(const Statistic& statistic, const Walk& lines) {
  return std::make_unique<MedianLauncher>(statistic, lines);
}

}  // namespace pyops::cuda

// index_sample's gradient where a group's slots do not fit shared memory, even in a few parts.
//
// dx is cleared. The picks are then added with atomics if that is allowed; otherwise they are
// sorted by slot, stably, and the first of each run sums it.

#include <algorithm>

#include "cuda/index_sample/grad.cuh"
#include "cuda/runtime/groups.h"

namespace pyops::cuda {
namespace {

const KernelName kAtomicsName{Device::cuda, "index_sample.grad_atomics"};
const KernelName kSortName{Device::cuda, "index_sample.grad_sort"};

constexpr int N = kUnitsPerThread;

// The sorted terms are also summed in blocks of this many, and those sums again, so that a long run
// is crossed in strides.
constexpr uint64_t kFan = 256;

template <class Key, class Sum>
struct LongArgs {
  Divider<uint64_t> slots;
  Divider<uint64_t> blocks_per_group;
  uint64_t count;  // of all picks
  Key* keys;       // group * slots + slot, or the number of all slots for a pick that adds nothing
  Sum* terms[3];   // the picks', the blocks' and the larger blocks'
  Scatter scatter;

  __device__ __forceinline__ int64_t offset_of(uint64_t key) const {
    const uint64_t slot = slots.split(key);
    return scatter.dx_groups.offset_of(key) + slot * scatter.slot_stride;
  }

  // Calls take(group, pick, slot, term) for this thread's picks.
  template <class Take>
  __device__ __forceinline__ void for_picks(Take take) const {
    uint64_t group = blockIdx.x;
    const uint64_t first = blocks_per_group.split(group) * N * blockDim.x + threadIdx.x;
    int64_t slot[N];
    Sum term[N];
    scatter.load(scatter.group(group), first, blockDim.x, scatter.picks, slot, term);
#pragma unroll
    for (int j = 0; j < N; ++j) take(group, first + j * blockDim.x, slot[j], term[j]);
  }
};

template <class Key, class Sum>
__global__ void __launch_bounds__(kBlockThreads)
    clear(const __grid_constant__ LongArgs<Key, Sum> args) {
  const uint64_t key = uint64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (key < args.scatter.groups * args.slots.divisor)
    args.scatter.store(args.offset_of(key), Sum{0});
}

template <class Key, class Sum>
__global__ void __launch_bounds__(kBlockThreads)
    add_atomically(const __grid_constant__ LongArgs<Key, Sum> args) {
  const Scatter& scatter = args.scatter;
  char* const row =
      scatter.dx + scatter.dx_groups.offset_of(args.blocks_per_group.quotient(blockIdx.x));
  args.for_picks([&](uint64_t, uint64_t, int64_t slot, Sum term) {
    if (slot >= 0) atomicAdd(reinterpret_cast<Sum*>(row + slot * scatter.slot_stride), term);
  });
}

template <class Key, class Sum>
__global__ void __launch_bounds__(kBlockThreads)
    list_picks(const __grid_constant__ LongArgs<Key, Sum> args) {
  const Scatter& scatter = args.scatter;
  args.for_picks([&](uint64_t group, uint64_t pick, int64_t slot, Sum term) {
    if (pick >= scatter.picks) return;
    args.keys[group * scatter.picks + pick] =
        slot >= 0 ? group * args.slots.divisor + slot : scatter.groups * args.slots.divisor;
    args.terms[0][group * scatter.picks + pick] = term;
  });
}

template <class Sum>
struct BlockArgs {
  const Sum* terms;
  Sum* sums;
  uint64_t blocks;
};

// A warp per block of terms.
template <class Sum>
__global__ void __launch_bounds__(kBlockThreads)
    sum_blocks(const __grid_constant__ BlockArgs<Sum> args) {
  const uint64_t block = (uint64_t{blockIdx.x} * kBlockThreads + threadIdx.x) / kWarpThreads;
  if (block >= args.blocks) return;
  Sum sum = 0;
#pragma unroll
  for (uint32_t k = 0; k < kFan; k += kWarpThreads)
    sum += args.terms[block * kFan + k + threadIdx.x % kWarpThreads];
  sum = warp_sum(sum);
  if (threadIdx.x % kWarpThreads == 0) args.sums[block] = sum;
}

template <class Key, class Sum>
__global__ void __launch_bounds__(kBlockThreads)
    sum_runs(const __grid_constant__ LongArgs<Key, Sum> args) {
  uint64_t at = uint64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (at >= args.count) return;
  const Key key = __ldg(args.keys + at);
  Sum sum = __ldg(args.terms[0] + at);
  if (key == args.scatter.groups * args.slots.divisor ||
      (at > 0 && __ldg(args.keys + at - 1) == key))
    return;
  const auto covers = [&](uint64_t size) {
    return at % size == 0 && at + size <= args.count && __ldg(args.keys + at + size - 1) == key;
  };
  for (++at; covers(1);) {
    const int level = !covers(kFan) ? 0 : !covers(kFan * kFan) ? 1 : 2;
    sum += __ldg(args.terms[level] + (at >> 8 * level));
    at += uint64_t{1} << 8 * level;
  }
  static_assert(kFan == 1 << 8);
  args.scatter.store(args.offset_of(key), sum);
}

template <class Key, class Sum>
class LongLauncher final : public Kernel {
 public:
  explicit LongLauncher(const IndexSampleGradLayout& layout)
      : args_{Divider<uint64_t>(layout.rule.extent),
              {},
              static_cast<uint64_t>(layout.grad.all.count),
              nullptr,
              {},
              Scatter(layout)},
        slot_count_(layout.dx.all.count),
        dense_(layout.dx.all.is_dense(layout.dtype.size)),
        atomic_(!layout.deterministic && layout.dtype.size == sizeof(Sum)) {
    const int threads = layout.picks() <= N * kWarpThreads ? kWarpThreads : kBlockThreads;
    args_.blocks_per_group =
        Divider<uint64_t>(std::max<int64_t>(divide_up(layout.picks(), N * threads), 1));
    picks_grid_ = {layout.groups() * static_cast<int64_t>(args_.blocks_per_group.divisor), threads};
    (atomic_ ? kAtomicsName : kSortName).choose();
  }

  // Two lists of keys and two of terms. The blocks' sums go into the spare list of terms.
  int64_t scratch_size(bool) const override {
    return atomic_ ? 0 : 2 * list_cells() * (sizeof(Key) + sizeof(Sum));
  }

  void run(char* const* operands, const Context& context) const override {
    const auto stream = static_cast<cudaStream_t>(context.stream);
    Args args = args_;
    args.scatter.bind(operands);
    if (dense_) {
      check(cudaMemsetAsync(args.scatter.dx, 0, slot_count_ * args.scatter.dtype.size, stream),
            "clear the result");
    } else {
      launch(clear<Key, Sum>, one_each(slot_count_), stream, args);
    }
    if (args.count == 0) return;
    if (atomic_) return launch(add_atomically<Key, Sum>, picks_grid_, stream, args);

    args.keys = static_cast<Key*>(context.scratch);
    args.terms[0] = reinterpret_cast<Sum*>(args.keys + 2 * list_cells());
    launch(list_picks<Key, Sum>, picks_grid_, stream, args);
    sort(args, context);
    uint64_t blocks = args.count / kFan;
    for (int level = 1; level <= 2 && blocks > 0; ++level, blocks /= kFan) {
      launch(sum_blocks<Sum>, one_each(blocks * kWarpThreads), stream,
             {args.terms[level - 1], args.terms[level], blocks});
    }
    launch(sum_runs<Key, Sum>, one_each(args.count), stream, args);
  }

 private:
  using Args = LongArgs<Key, Sum>;

  int64_t list_cells() const { return divide_up(args_.count, kFan) * kFan; }

  void sort(Args& args, const Context& context) const {
    Key* const terms = reinterpret_cast<Key*>(args.terms[0]);  // they are only moved
    KeyedLists<Key> lists{args.keys, terms, args.keys + list_cells(), terms + list_cells()};
    lists.sort(args.count, slot_count_, context);
    args.keys = lists.keys;
    args.terms[0] = reinterpret_cast<Sum*>(lists.members);
    args.terms[1] = reinterpret_cast<Sum*>(lists.spare_members);
    args.terms[2] = args.terms[1] + args.count / kFan;
  }

  Args args_;
  int64_t slot_count_;
  bool dense_;
  bool atomic_;
  Grid picks_grid_{};
};

}  // namespace

KernelPointer plan_long_scatter(const IndexSampleGradLayout& layout) {
  if (layout.dtype.size == 8 || layout.dx.all.count >= UINT32_MAX) {
    return std::make_unique<LongLauncher<uint64_t, double>>(layout);
  }
  return std::make_unique<LongLauncher<uint32_t, float>>(layout);
}

}  // namespace pyops::cuda

// Reduces rows by their slot: scatter, segment_reduce, and the gradient of picking whole rows.
//
// The picks are sorted by their slot, stably, unless they are segments and so in order already. A
// thread then owns a few cells of one slot, and reduces its run of picks. Blocks of picks that lie
// within one run are reduced first, so no run is long.

#include <algorithm>

#include "cuda/index_sample/grad.cuh"
#include "cuda/index_sample/tuning.h"
#include "cuda/runtime/groups.h"
#include "cuda/sequences/starts.cuh"

namespace pyops::cuda {
namespace {

const KernelName kBySlot{Device::cuda, "scatter.by_slot"};
const KernelName kByPick{Device::cuda, "scatter.by_pick"};
const KernelName kSegments{Device::cuda, "scatter.segments"};

constexpr int N = kUnitsPerThread;

struct ListArgs {
  Groups groups;  // a pick's key is its row of dx
  Divider<uint32_t> group_picks;
  Indices indices;
  const uint32_t* segments;  // their starts, in the place of the indices
  DeviceWalk index_rows;
};

__global__ void __launch_bounds__(kBlockThreads) list_picks(const __grid_constant__ ListArgs args) {
  const uint32_t pick = blockIdx.x * kBlockThreads + threadIdx.x;
  if (pick >= args.groups.count) return;
  uint32_t group = pick;
  const uint32_t place = args.group_picks.split(group), slots = args.indices.rule.extent;
  int64_t slot[1] = {-1};
  if (args.segments == nullptr) {
    args.indices.load<1>({args.index_rows.offset_of(pick)}, {true}, slot);
    args.indices.resolve<1>({true}, slot);
  } else if (place >= args.segments[0] && place < args.segments[slots]) {
    slot[0] = sample_of(args.segments, slots, place);
  }
  args.groups.lists.keys[pick] = slot[0] < 0 ? args.groups.key_count : group * slots + slot[0];
  args.groups.lists.members[pick] = pick;
}

struct SumArgs {
  Groups groups;  // without lists the picks are in order, and without starts the threads follow the
                  // picks
  Reduction reduction;
  const int* bad;                // if it is set, values that are kept stay as they are
  uint32_t levels;               // of blocks, each made of blocks of the last
  uint32_t level;                // the one to reduce, from 1; or 0 for dx
  void* blocks[kMostRowLevels];  // a row for each block that lies within one run
  Divider<uint64_t> row_packs;
  char* dx;
  const char* grad;
  DeviceWalk grad_rows, dx_rows;
};

__host__ __device__ constexpr uint32_t block_picks(uint32_t level) {
  return 1u << kRowBlockBits * level;
}

// Finds the picks `at` up to `end` that a row of threads reduces, and for dx makes `row` their
// slot. Returns false if it has nothing to write.
__device__ __forceinline__ bool find_run(const SumArgs& args, uint64_t& row, uint32_t& at,
                                         uint32_t& end) {
  const Groups& groups = args.groups;
  const uint32_t* const keys = groups.lists.keys;
  if (args.level > 0) {
    if (row >= groups.count / block_picks(args.level)) return false;
    at = row * block_picks(args.level), end = at + block_picks(args.level);
    if (keys == nullptr)
      return end <= __ldg(groups.starts + sample_of(groups.starts, groups.key_count, at) + 1);
    return __ldg(keys + at) != groups.key_count && __ldg(keys + at) == __ldg(keys + end - 1);
  }
  if (args.reduction.keeps && args.bad != nullptr && *args.bad) return false;
  if (groups.starts != nullptr) {
    if (row >= groups.key_count) return false;
    at = __ldg(groups.starts + row), end = __ldg(groups.starts + row + 1);
    return at < end || !args.reduction.keeps;
  }
  if (row >= groups.count) return false;
  at = row, end = at + 1, row = __ldg(keys + at);
  if (row == groups.key_count || (at > 0 && __ldg(keys + at - 1) == row)) return false;
  if (end < groups.count && __ldg(keys + end) == row)
    end = sample_of<uint32_t>(keys, groups.count, row) + 1;
  return true;
}

// Takes in `count` packs, of which at(j) is the place of one. All loads start before any is used:
// past the count a sum takes zeros, and an extreme what at(j) repeats.
template <int kPacks, class Reducer, class Sum, int V, class At>
__device__ __forceinline__ void combine(Reducer reducer, Sum (&sums)[V], uint32_t count, At at) {
  constexpr bool kIsExtreme = std::is_same_v<Reducer, ExtremeOf>;
  using Terms = std::decay_t<decltype(*at(0))>;
  Terms terms[kPacks];
#pragma unroll
  for (int j = 0; j < kPacks; ++j) terms[j] = kIsExtreme || j == 0 || j < count ? *at(j) : Terms{};
  const auto by = [&](Reducer own) {
#pragma unroll
    for (int j = 0; j < kPacks; ++j) {
#pragma unroll
      for (int k = 0; k < V; ++k)
        sums[k] = own.combine(sums[k], number_cast<Sum>(terms[j].cells[k]));
    }
  };
  if constexpr (kIsExtreme) {  // a constant rule has half the instructions
    reducer.is_least ? by(Reducer(Reduce::min)) : by(Reducer(Reduce::max));
  } else {
    by(reducer);
  }
}

// A thread per pack of V cells, in a row of dx or of a level's blocks.
template <class Reducer, class T, int V>
__global__ void __launch_bounds__(kBlockThreads) reduce_rows(const __grid_constant__ SumArgs args) {
  using Sum = Computed<T>;
  constexpr int kBlocksAtOnce = N * sizeof(T) / sizeof(Sum);
  uint64_t row = uint64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  const uint64_t pack = args.row_packs.split(row);
  uint32_t at, end;
  if (!find_run(args, row, at, end)) return;
  const uint32_t terms_count = end - at;
  if (args.reduction.how == Reduce::last && at < end) at = end - 1;

  const auto block = [&](uint32_t level, uint64_t number) -> Pack<Sum, V>& {
    return static_cast<Pack<Sum, V>*>(
        args.blocks[level - 1])[number * args.row_packs.divisor + pack];
  };
  const Reducer reducer(args.reduction.how);
  Sum sums[V];
#pragma unroll
  for (int k = 0; k < V; ++k) sums[k] = at < end ? reducer.template identity<Sum>() : Sum{0};
  const uint32_t* const members = args.groups.lists.members;
  const uint32_t levels = args.level == 0 ? args.levels : args.level - 1;
  while (at < end) {
    // The largest blocks that begin here, up to where larger ones do.
    uint32_t level = 0, stop = end;
    for (; level < levels; ++level) {
      const uint32_t larger = block_picks(level + 1), next = (at + larger - 1) & -larger;
      if (next + larger > end) break;
      if (next > at) {
        stop = next;
        break;
      }
    }
    const uint32_t bits = kRowBlockBits * level, first = at >> bits, last = (stop >> bits) - 1;
    at = (last + 1) << bits;
    if (level > 0) {
      for (uint32_t number = first; number <= last; number += kBlocksAtOnce) {
        combine<kBlocksAtOnce>(reducer, sums, last - number + 1,
                               [&](int j) { return &block(level, min(number + j, last)); });
      }
      continue;
    }
    for (uint32_t number = first; number <= last; number += N) {
      uint64_t pick[N];
      int64_t offset[N];
#pragma unroll
      for (int j = 0; j < N; ++j) pick[j] = min(number + j, last);
      if (members != nullptr) {
#pragma unroll
        for (int j = 0; j < N; ++j) pick[j] = __ldg(members + pick[j]);
      }
      args.grad_rows.locate(pick, offset);
      combine<N>(reducer, sums, last - number + 1, [&](int j) {
        return reinterpret_cast<const Pack<T, V>*>(args.grad + offset[j]) + pack;
      });
    }
  }
  if (args.level > 0) {
    block(args.level, row) = rounded_pack<V, Sum>(sums);
    return;
  }
  Pack<T, V>& cells = reinterpret_cast<Pack<T, V>*>(args.dx + args.dx_rows.offset_of(row))[pack];
  if (args.reduction.includes_start()) combine<1>(reducer, sums, 1, [&](int) { return &cells; });
  if constexpr (std::is_same_v<Reducer, SumOf> && std::is_floating_point_v<Sum>) {
#pragma unroll
    for (int k = 0; k < V; ++k) {
      if (args.reduction.how == Reduce::mean && terms_count > 1) sums[k] /= terms_count;
    }
  }
  cells = rounded_pack<V, T>(sums);
}

class SortedRows final : public Kernel {
 public:
  explicit SortedRows(const IndexSampleGradLayout& layout)
      : dtype_(layout.dtype),
        segments_(layout.segments),
        picks_(layout.grad.all.count),
        rows_(layout.dx.all.count),
        row_cells_(layout.row_cells),
        bits_(stride_bits(layout.dx.all) | stride_bits(layout.grad.all) | row_cells_ * dtype_.size),
        is_in_order_(segments_ && layout.groups() == 1),
        by_pick_(layout.reduction.keeps && rows_ > picks_) {
    if (std::max(picks_, rows_) >= INT32_MAX) {
      fail(Status::unsupported, "a GPU reduces fewer than ", INT32_MAX,
           " rows or single cells in this way");
    }
    list_.group_picks = Divider<uint32_t>(std::max<int64_t>(layout.picks(), 1));
    list_.indices.rule = layout.rule;
    sum_.reduction = layout.reduction;
    sum_.dx_rows = DeviceWalk(layout.dx.all);
    if (picks_ > 0)
      list_.index_rows = DeviceWalk(layout.index.all), sum_.grad_rows = DeviceWalk(layout.grad.all);
    while (sum_.levels < kMostRowLevels && layout.reduction.how != Reduce::last &&
           layout.picks() >= kLeastRowBlocks * block_picks(sum_.levels + 1)) {
      ++sum_.levels;
    }
    start_bytes_ =
        segments_ ? rounded_up(bytes_for_starts(segments_->samples, sizeof(uint32_t), true), 256)
                  : 0;
    group_bytes_ = is_in_order_ ? 0 : Groups::scratch_size(picks_, by_pick_ ? 0 : rows_);
    (is_in_order_ ? kSegments : by_pick_ ? kByPick : kBySlot).choose();
  }

  // The starts of any segments, the groups, and then the blocks.
  int64_t scratch_size(bool) const override {
    int64_t bytes = start_bytes_ + group_bytes_;
    for (uint32_t level = 1; level <= sum_.levels; ++level) bytes += level_bytes(level);
    return bytes;
  }

  void run(char* const* operands, const Context& context) const override {
    SumArgs sum = sum_;
    sum.groups = grouped(operands, context);
    sum.bad = reinterpret_cast<int*>(operands[kBadFlagOperand]);
    sum.dx = operands[0];
    sum.grad = operands[1];
    const bool is_wide = unit_of(bits_ | misalignment(sum.dx, sizeof(uint4)) |
                                 misalignment(sum.grad, sizeof(uint4))) == sizeof(uint4);
    const int64_t packs = is_wide ? row_cells_ * dtype_.size / sizeof(uint4) : row_cells_;
    sum.row_packs = Divider<uint64_t>(packs);
    const auto kernel = visit_reduction(sum.reduction, dtype_, [&](auto reducer, auto tag) {
      using Reducer = typename decltype(reducer)::type;
      using T = typename decltype(tag)::type;
      return is_wide ? reduce_rows<Reducer, T, kUnitsPerVector<T>> : reduce_rows<Reducer, T, 1>;
    });
    char* next = static_cast<char*>(context.scratch) + start_bytes_ + group_bytes_;
    for (sum.level = 1; sum.level <= sum.levels; ++sum.level) {
      sum.blocks[sum.level - 1] = std::exchange(next, next + level_bytes(sum.level));
      launch(kernel, one_each(picks_ / block_picks(sum.level) * packs), context.stream, sum);
    }
    sum.level = 0;
    if (const int64_t rows = by_pick_ ? picks_ : rows_)
      launch(kernel, one_each(rows * packs), context.stream, sum);
  }

 private:
  Groups grouped(char* const* operands, const Context& context) const {
    ListArgs list = list_;
    if (segments_) {
      Lengths lengths = *segments_;
      lengths.values.data = operands[2];
      list.segments = table_of_starts<uint32_t>(lengths, context, true);
    }
    Groups& groups = list.groups =
        Groups(static_cast<char*>(context.scratch) + start_bytes_, picks_, rows_);
    if (is_in_order_)
      return groups.lists = {}, groups.starts = const_cast<uint32_t*>(list.segments), groups;
    list.indices.data = operands[2];
    list.indices.bad = reinterpret_cast<int*>(operands[kBadFlagOperand]);
    if (picks_ > 0) launch(list_picks, one_each(picks_), context.stream, list);
    if (by_pick_) groups.lists.sort(picks_, rows_, context), groups.starts = nullptr;
    if (!by_pick_) groups.sort(context);
    return groups;
  }

  int64_t level_bytes(uint32_t level) const {
    return rounded_up(picks_ / block_picks(level) * row_cells_ * dtype_.sum_size(), 256);
  }

  DType dtype_;
  std::optional<Lengths> segments_;
  int64_t picks_, rows_, row_cells_;
  uint64_t bits_;
  bool is_in_order_, by_pick_;
  int64_t start_bytes_, group_bytes_;
  ListArgs list_{};
  SumArgs sum_{};
};

}  // namespace

KernelPointer plan_sorted_rows(const IndexSampleGradLayout& layout) {
  return std::make_unique<SortedRows>(layout);
}

}  // namespace pyops::cuda

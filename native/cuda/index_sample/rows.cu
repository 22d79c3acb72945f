// index_sample and its gradient where one index picks a whole row.
//
// For the gradient the picks are sorted by their row of dx, stably, and each of its cells then sums
// a run of them. Blocks of picks that lie within one run are summed first, so no run is long.

#include <algorithm>

#include "core/reducers.h"
#include "cuda/index_sample/grad.cuh"
#include "cuda/index_sample/tuning.h"
#include "cuda/runtime/groups.h"

namespace pyops::cuda {
namespace {

const KernelName kRowsName{Device::cuda, "index_sample.rows"};
const KernelName kSortedName{Device::cuda, "index_sample.grad_sorted_rows"};
const KernelName kAtomicName{Device::cuda, "index_sample.grad_atomic_rows"};

constexpr int N = kUnitsPerThread;

uint64_t stride_bits(const Walk& walk) {
  uint64_t bits = 0;
  for (const Walk::Step& step : walk.steps) bits |= step.stride;
  return bits;
}

// The widest unit that divides all that went into `bits`.
int unit_of(uint64_t bits) { return 1 << __builtin_ctzll(bits | sizeof(uint4)); }

// Finds the rows and the slots of a thread's N units.
struct RowPicks {
  Indices indices;
  Divider<uint64_t> row_units;
  uint64_t count;  // of units
  DeviceWalk index_rows;

  __device__ __forceinline__ void load(bool (&wanted)[N], uint64_t (&row)[N], uint64_t (&unit)[N],
                                       int64_t (&slot)[N]) const {
#pragma unroll
    for (int j = 0; j < N; ++j) {
      row[j] = (uint64_t{blockIdx.x} * N + j) * kBlockThreads + threadIdx.x;
      wanted[j] = row[j] < count;
      unit[j] = row_units.split(row[j]);
    }
    int64_t offset[N];
    index_rows.locate(row, offset);
    indices.load(offset, wanted, slot);
    indices.resolve(wanted, slot);
  }
};

struct GatherArgs {
  uint4 fill;
  const char* x;
  char* out;
  int64_t slot_stride;
  RowPicks picks;
  DeviceWalk x_rows, out_rows;
};

template <class Unit>
__global__ void __launch_bounds__(kBlockThreads)
    gather_rows(const __grid_constant__ GatherArgs args) {
  bool wanted[N];
  uint64_t row[N], unit[N];
  int64_t slot[N], offset[N];
  Unit units[N];
  args.picks.load(wanted, row, unit, slot);
  args.x_rows.locate(row, offset);
#pragma unroll
  for (int j = 0; j < N; ++j) {
    const char* const source = args.x + offset[j] + slot[j] * args.slot_stride;
    units[j] = first_unit<Unit>(args.fill);
    if (slot[j] >= 0) units[j] = __ldg(reinterpret_cast<const Unit*>(source) + unit[j]);
  }
  args.out_rows.locate(row, offset);
#pragma unroll
  for (int j = 0; j < N; ++j) {
    if (wanted[j]) reinterpret_cast<Unit*>(args.out + offset[j])[unit[j]] = units[j];
  }
}

struct AtomicArgs {
  char* dx;
  const char* grad;
  int64_t slot_stride;
  Divider<uint64_t> group_picks;
  RowPicks picks;
  DeviceWalk grad_rows, dx_groups;
};

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    add_rows_atomically(const __grid_constant__ AtomicArgs args) {
  bool wanted[N];
  uint64_t row[N], cell[N];
  int64_t slot[N], offset[N];
  T term[N];
  args.picks.load(wanted, row, cell, slot);
  args.grad_rows.locate(row, offset);
#pragma unroll
  for (int j = 0; j < N; ++j) {
    term[j] = load_number_if<T>(wanted[j], args.grad + offset[j] + cell[j] * sizeof(T));
    row[j] = args.group_picks.quotient(row[j]);
  }
  args.dx_groups.locate(row, offset);
#pragma unroll
  for (int j = 0; j < N; ++j) {
    char* const sums = args.dx + offset[j] + slot[j] * args.slot_stride;
    if (slot[j] >= 0) atomicAdd(reinterpret_cast<T*>(sums) + cell[j], term[j]);
  }
}

struct ListArgs {
  Groups groups;  // a pick's key is its row of dx
  Divider<uint32_t> group_picks;
  Indices indices;
  DeviceWalk index_rows;
};

__global__ void __launch_bounds__(kBlockThreads) list_picks(const __grid_constant__ ListArgs args) {
  const uint32_t pick = blockIdx.x * kBlockThreads + threadIdx.x;
  if (pick >= args.groups.count) return;
  int64_t slot[1];
  args.indices.load<1>({args.index_rows.offset_of(pick)}, {true}, slot);
  args.indices.resolve<1>({true}, slot);
  const int64_t first = args.group_picks.quotient(pick) * args.indices.rule.extent;
  args.groups.lists.keys[pick] = slot[0] < 0 ? args.groups.key_count : first + slot[0];
  args.groups.lists.members[pick] = pick;
}

struct SumArgs {
  Groups groups;
  uint32_t levels;               // of blocks, each made of blocks of the last
  uint32_t level;                // the one to sum, from 1; or 0 for dx
  void* blocks[kMostRowLevels];  // a row of sums for each block that lies within one run
  Divider<uint64_t> row_packs;
  char* dx;
  const char* grad;
  DeviceWalk grad_rows, dx_rows;
};

__host__ __device__ constexpr uint32_t block_picks(uint32_t level) {
  return 1u << kRowBlockBits * level;
}

// A thread per pack of V cells, in a row of dx or of a level's blocks.
template <class Reducer, class T, int V>
__global__ void __launch_bounds__(kBlockThreads) reduce_rows(const __grid_constant__ SumArgs args) {
  using Sum = Computed<T>;
  uint64_t row = uint64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  const uint64_t pack = args.row_packs.split(row);
  const Groups& groups = args.groups;
  uint32_t at, end;
  if (args.level == 0) {
    if (row >= groups.key_count) return;
    at = __ldg(groups.starts + row), end = __ldg(groups.starts + row + 1);
  } else {
    if (row >= groups.count / block_picks(args.level)) return;
    at = row * block_picks(args.level), end = at + block_picks(args.level);
    const uint32_t key = __ldg(groups.lists.keys + at);
    if (key == groups.key_count || key != __ldg(groups.lists.keys + end - 1)) return;
  }
  const auto block = [&](uint32_t level, uint64_t number) -> Pack<Sum, V>& {
    return static_cast<Pack<Sum, V>*>(
        args.blocks[level - 1])[number * args.row_packs.divisor + pack];
  };
  Sum sums[V];
#pragma unroll
  for (int k = 0; k < V; ++k) sums[k] = Reducer::template identity<Sum>();
  const auto add = [&](const auto& terms) {
#pragma unroll
    for (int k = 0; k < V; ++k)
      sums[k] = Reducer::combine(sums[k], number_cast<Sum>(terms.cells[k]));
  };
  const uint32_t levels = args.level == 0 ? args.levels : args.level - 1;
  while (at < end) {
    uint32_t level = levels;
    while (level > 0 && (at % block_picks(level) != 0 || end - at < block_picks(level))) --level;
    if (level > 0) {
      const Pack<Sum, V> terms = block(level, at >> kRowBlockBits * level);
      add(terms);
      at += block_picks(level);
      continue;
    }
    const uint32_t count = min(min(end - at, block_picks(1) - at % block_picks(1)), N);
    uint64_t pick[N];
    int64_t offset[N];
    Pack<T, V> terms[N];
#pragma unroll
    for (int j = 0; j < N; ++j) pick[j] = load_if(j < count, groups.lists.members + at + j);
    args.grad_rows.locate(pick, offset);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (j < count) terms[j] = reinterpret_cast<const Pack<T, V>*>(args.grad + offset[j])[pack];
    }
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (j < count) add(terms[j]);
    }
    at += count;
  }
  if (args.level > 0) {
    block(args.level, row) = rounded_pack<V, Sum>(sums);
  } else {
    reinterpret_cast<Pack<T, V>*>(args.dx + args.dx_rows.offset_of(row))[pack] =
        rounded_pack<V, T>(sums);
  }
}

class SortedRows final : public Kernel {
 public:
  explicit SortedRows(const IndexSampleGradLayout& layout)
      : dtype_(layout.dtype),
        row_cells_(layout.row_cells),
        bits_(stride_bits(layout.dx.all) | stride_bits(layout.grad.all) |
              row_cells_ * dtype_.size) {
    picks_ = layout.grad.all.count;
    rows_ = layout.dx.all.count;
    list_.group_picks = Divider<uint32_t>(layout.picks());
    list_.indices.rule = layout.rule;
    list_.index_rows = DeviceWalk(layout.index.all);
    sum_.grad_rows = DeviceWalk(layout.grad.all);
    sum_.dx_rows = DeviceWalk(layout.dx.all);
    while (sum_.levels < kMostRowLevels &&
           layout.picks() >= kLeastRowBlocks * block_picks(sum_.levels + 1)) {
      ++sum_.levels;
    }
    kSortedName.choose();
  }

  // The groups, and then the blocks.
  int64_t scratch_size(bool) const override {
    int64_t bytes = Groups::scratch_size(picks_, rows_);
    for (uint32_t level = 1; level <= sum_.levels; ++level) bytes += level_bytes(level);
    return bytes;
  }

  void run(char* const* operands, const Context& context) const override {
    const auto stream = static_cast<cudaStream_t>(context.stream);
    ListArgs list = list_;
    list.groups = Groups(context.scratch, picks_, rows_);
    list.indices.data = operands[2];
    list.indices.bad = reinterpret_cast<int*>(operands[kBadFlagOperand]);
    launch(list_picks, one_each(picks_), stream, list);
    list.groups.sort(context);

    char* next = static_cast<char*>(context.scratch) + Groups::scratch_size(picks_, rows_);
    SumArgs sum = sum_;
    sum.groups = list.groups;
    sum.dx = operands[0];
    sum.grad = operands[1];
    const bool is_wide = unit_of(bits_ | misalignment(sum.dx, sizeof(uint4)) |
                                 misalignment(sum.grad, sizeof(uint4))) == sizeof(uint4);
    const int64_t packs = is_wide ? row_cells_ * dtype_.size / sizeof(uint4) : row_cells_;
    sum.row_packs = Divider<uint64_t>(packs);
    const auto kernel = visit_float(dtype_, [&](auto tag) {
      using T = typename decltype(tag)::type;
      return is_wide ? reduce_rows<SumOf, T, kUnitsPerVector<T>> : reduce_rows<SumOf, T, 1>;
    });
    for (sum.level = 1; sum.level <= sum.levels; ++sum.level) {
      sum.blocks[sum.level - 1] = std::exchange(next, next + level_bytes(sum.level));
      launch(kernel, one_each(picks_ / block_picks(sum.level) * packs), stream, sum);
    }
    sum.level = 0;
    launch(kernel, one_each(rows_ * packs), stream, sum);
  }

 private:
  int64_t level_bytes(uint32_t level) const {
    return rounded_up(picks_ / block_picks(level) * row_cells_ * dtype_.sum_size(), 256);
  }

  DType dtype_;
  int64_t picks_, rows_, row_cells_;
  uint64_t bits_;
  ListArgs list_{};
  SumArgs sum_{};
};

KernelPointer plan_atomic_rows(const IndexSampleGradLayout& layout) {
  AtomicArgs planned{};
  planned.slot_stride = layout.dx.picks.steps[0].stride;
  planned.group_picks = Divider<uint64_t>(layout.picks());
  planned.picks = {{layout.rule, nullptr, nullptr},
                   Divider<uint64_t>(layout.row_cells),
                   static_cast<uint64_t>(layout.grad.all.count * layout.row_cells),
                   DeviceWalk(layout.index.all)};
  planned.grad_rows = DeviceWalk(layout.grad.all);
  planned.dx_groups = DeviceWalk(layout.dx.groups);
  const auto kernel =
      layout.dtype.size == 4 ? add_rows_atomically<float> : add_rows_atomically<double>;
  const int64_t bytes = layout.dx.all.count * layout.row_cells * layout.dtype.size;
  return named_kernel(kAtomicName, [=](char* const* operands, const Context& context) {
    const auto stream = static_cast<cudaStream_t>(context.stream);
    AtomicArgs args = planned;
    args.dx = operands[0];
    args.grad = operands[1];
    args.picks.indices.data = operands[2];
    args.picks.indices.bad = reinterpret_cast<int*>(operands[kBadFlagOperand]);
    check(cudaMemsetAsync(args.dx, 0, bytes, stream), "clear the result");
    launch(kernel, one_each(divide_up(args.picks.count, N)), stream, args);
  });
}

}  // namespace

KernelPointer plan_rows(const IndexSampleLayout& layout) {
  using L = IndexSampleLayout;
  const auto walk = [&](int k) -> const Walk& { return layout.cells.operands[k].walk; };
  GatherArgs planned{};
  planned.slot_stride = layout.slot_stride;
  planned.picks.indices.rule = layout.rule;
  planned.picks.index_rows = DeviceWalk(walk(L::kIndex));
  planned.x_rows = DeviceWalk(walk(L::kSource));
  planned.out_rows = DeviceWalk(walk(L::kOut));
  const int size = layout.cells.operands[L::kOut].size;
  const int64_t rows = layout.cells.count, bytes = layout.row_cells * size;
  const uint64_t bits =
      stride_bits(walk(L::kSource)) | stride_bits(walk(L::kOut)) | layout.slot_stride | bytes;
  return named_kernel(kRowsName, [=](char* const* operands, const Context& context) {
    GatherArgs args = planned;
    for (const DeviceWalk* own : {&args.picks.index_rows, &args.x_rows, &args.out_rows}) {
      own->require_fit();
    }
    args.fill = repeated_value(operands[L::kFill], size);
    args.x = operands[L::kSource];
    args.out = operands[L::kOut];
    args.picks.indices.data = operands[L::kIndex];
    args.picks.indices.bad = reinterpret_cast<int*>(operands[kBadFlagOperand]);
    const int unit =
        unit_of(bits | misalignment(args.x, sizeof(uint4)) | misalignment(args.out, sizeof(uint4)));
    args.picks.row_units = Divider<uint64_t>(bytes / unit);
    args.picks.count = rows * (bytes / unit);
    const auto kernel =
        visit_unit(unit, [](auto tag) { return gather_rows<typename decltype(tag)::type>; });
    launch(kernel, one_each(divide_up(args.picks.count, N)), context.stream, args);
  });
}

KernelPointer plan_rows(const IndexSampleGradLayout& layout) {
  if (!layout.deterministic && layout.dtype.size >= 4 &&
      layout.dx.all.is_dense(layout.row_cells * layout.dtype.size)) {
    return plan_atomic_rows(layout);
  }
  return std::make_unique<SortedRows>(layout);
}

}  // namespace pyops::cuda

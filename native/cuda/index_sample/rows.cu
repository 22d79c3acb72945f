// index_sample and its gradient where one index picks a whole row.

#include <algorithm>

#include "cuda/index_sample/grad.cuh"
#include "cuda/index_sample/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kRowsName{Device::cuda, "index_sample.rows"};
const KernelName kAtomicName{Device::cuda, "index_sample.grad_atomic_rows"};

constexpr int N = kUnitsPerThread;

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
  const bool is_plain_sum =
      layout.dtype.is_float() && layout.reduction.how == Reduce::sum && !layout.reduction.keeps;
  if (!layout.deterministic && is_plain_sum && layout.dtype.size >= 4 &&
      layout.dx.all.is_dense(layout.row_cells * layout.dtype.size)) {
    return plan_atomic_rows(layout);
  }
  return plan_sorted_rows(layout);
}

}  // namespace pyops::cuda

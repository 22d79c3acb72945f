#include "cpu/index_sample/plan.h"

#include <algorithm>
#include <atomic>

#include "cpu/index_sample/index_sample.h"
#include "cpu/index_sample/tuning.h"
#include "cpu/runtime/pool.h"
#include "cpu/runtime/streaming.h"

namespace pyops::cpu {
namespace {

const KernelName kDirect{Device::cpu, "index_sample.direct"};
const KernelName kGradNear{Device::cpu, "index_sample.grad_near"};
const KernelName kGradFar{Device::cpu, "index_sample.grad_far"};
const KernelName kRows{Device::cpu, "index_sample.rows"};
const KernelName kGradRows{Device::cpu, "index_sample.grad_rows"};

// Calls body(range, streams) for all of a result's rows, in pieces of up to `most` cells.
template <class Body>
void for_row_pieces(const Walk& rows, int64_t count, const char* result, int64_t row_cells,
                    int64_t cell_bytes, int64_t most, int64_t work_bytes, const Body& body) {
  const int64_t row_bytes = row_cells * cell_bytes;
  const bool streams =
      count == rows.count && rows.is_dense(row_bytes) && worth_streaming(rows, result, row_bytes);
  parallel_for(count * divide_up(row_cells, most), work_bytes, [&](int64_t begin, int64_t end) {
    for (int64_t stop; begin < end; begin = stop) {
      const int64_t piece = begin / count, first = piece * count;
      stop = std::min(end, first + count);
      body(RowRange{begin - first, stop - first, piece * most,
                    std::min(most, row_cells - piece * most)},
           streams);
    }
  });
}

// Each returns false if it met a bad index.
bool run_rows(const IndexSampleLayout& layout, char* const* operands) {
  const auto kernel = PYOPS_ACTIVE_KERNEL(gather_rows);
  const ElementwiseLayout::Operand& out = layout.cells.operands[layout.kOut];
  const int64_t bytes = layout.cells.count * (layout.row_cells * out.size + layout.rule.size);
  std::atomic<bool> good{true};
  for_row_pieces(out.walk, out.walk.count, operands[layout.kOut], layout.row_cells, out.size,
                 kCopiedRowCells, bytes, [&](RowRange range, bool streams) {
                   if (!kernel(layout, operands, range, streams)) good = false;
                 });
  return good;
}

bool run_rows(const IndexSampleGradLayout& layout, char* const* operands) {
  Groups order;
  const bool good = PYOPS_ACTIVE_KERNEL(sort_picks)(layout, operands, order);
  const auto kernel = PYOPS_ACTIVE_KERNEL(sum_rows);
  if (!good && layout.reduction.keeps) return false;
  const int64_t rows = order.count + layout.grad.all.count;
  for_row_pieces(
      layout.dx.all, order.count, operands[0], layout.row_cells, layout.dtype.size, kSummedRowCells,
      rows * layout.row_cells * layout.dtype.size,
      [&](RowRange range, bool streams) { kernel(layout, operands, order, range, streams); });
  return good;
}

bool run_indexed(const IndexSampleLayout& layout, char* const* operands) {
  const auto kernel = PYOPS_ACTIVE_KERNEL(gather_cells);
  const int64_t count = layout.cells.count;
  const ElementwiseLayout::Operand& out = layout.cells.operands[layout.kOut];
  const bool streams = worth_streaming(out.walk, operands[layout.kOut], out.size);
  std::atomic<bool> good{true};
  parallel_for(count, count * (out.size + layout.rule.size), [&](int64_t begin, int64_t end) {
    if (!kernel(layout, operands, begin, end, streams)) good = false;
  });
  return good;
}

bool run_indexed(const IndexSampleGradLayout& layout, char* const* operands) {
  const auto kernel = PYOPS_ACTIVE_KERNEL(scatter_slots);
  const int64_t slots = layout.rule.extent;
  const int64_t groups = layout.groups();
  // Threads share a few long groups by their slots, each reading all the picks, so every sum keeps
  // the order of its picks.
  const int64_t parts =
      std::clamp<int64_t>(thread_count() / groups, 1, divide_up(slots, kNearSlots));
  const int64_t part_slots = divide_up(slots, parts);
  const bool across = adds_across_groups(layout);
  const int64_t batch =
      std::clamp<int64_t>(across ? kGroupsAcross : kSlotsPerBatch / slots, 1, groups);
  const bool in_place =
      across || (layout.dtype.size >= 4 && layout.dx.all.is_dense(layout.dtype.size));
  const int64_t sum_bytes = in_place ? 0 : batch * part_slots * layout.dtype.sum_size();
  const bool streams = !in_place && worth_streaming(layout.dx.all, operands[0], layout.dtype.size);

  std::atomic<bool> good{true};
  const int64_t bytes = groups * (slots + layout.picks()) * layout.dtype.size;
  const int64_t tasks = divide_up(groups, batch) * parts;
  parallel_for_with<char>(tasks, bytes, sum_bytes, [&](int64_t begin, int64_t end, char* sums) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t group = task / parts * batch;
      const int64_t first = task % parts * part_slots;
      const SlotRange range{group, std::min(batch, groups - group), first,
                            std::min(part_slots, slots - first)};
      if (!kernel(layout, operands, range, sums, streams)) good = false;
    }
  });
  return good;
}

template <class Layout>
KernelPointer flagging_kernel(const KernelName& name, const Layout& layout, bool has_rows) {
  return named_kernel(name, [layout, has_rows](char* const* operands, const Context&) {
    int* const bad = reinterpret_cast<int*>(operands[kBadFlagOperand]);
    const bool good = has_rows ? run_rows(layout, operands) : run_indexed(layout, operands);
    if (!good && bad != nullptr) *bad = 1;
  });
}

}  // namespace

KernelPointer plan_indexed(const IndexSampleLayout& layout) {
  return flagging_kernel(layout.row_cells > 1 ? kRows : kDirect, layout, layout.row_cells > 1);
}

KernelPointer plan_indexed(const IndexSampleGradLayout& layout) {
  if (layout.sorts) return flagging_kernel(kGradRows, layout, true);
  return flagging_kernel(layout.rule.extent > kNearSlots ? kGradFar : kGradNear, layout, false);
}

}  // namespace pyops::cpu

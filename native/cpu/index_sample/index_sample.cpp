#include "cpu/index_sample/index_sample.h"

#include <algorithm>
#include <atomic>

#include "cpu/index_sample/tuning.h"
#include "cpu/runtime/pool.h"
#include "cpu/runtime/streaming.h"

namespace pyops::cpu {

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
  const int64_t batch = std::clamp<int64_t>(kSlotsPerBatch / slots, 1, groups);
  const bool in_place = layout.dtype.size >= 4 && layout.dx.all.is_dense(layout.dtype.size);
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

}  // namespace pyops::cpu

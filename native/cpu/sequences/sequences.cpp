#include "cpu/sequences/sequences.h"

#include <algorithm>

#include "cpu/runtime/pool.h"
#include "cpu/runtime/streaming.h"
#include "cpu/sequences/tasks.h"
#include "cpu/sequences/tuning.h"

namespace pyops::cpu {
namespace {

const KernelName kPieces{Device::cpu, "sequences.pieces"};
const KernelName kShortRows{Device::cpu, "sequences.short_rows"};
const KernelName kLines{Device::cpu, "sequences.lines"};
const KernelName kBlocks{Device::cpu, "sequences.blocks"};
const KernelName kPlanes{Device::cpu, "sequences.planes"};
const KernelName kSums{Device::cpu, "sequences.sums"};

int64_t find_short_row_bytes(const SequenceLayout& layout) {
  const SequenceRuleOptions& options = layout.options;
  const bool packs = layout.rule == SequenceRule::pack;
  if (!layout.is_rows() || !layout.out_dense() || layout.fill_is_array ||
      options.mode != Mode::constant ||
      (layout.rule != SequenceRule::mask && layout.line_stride() != layout.item)) {
    return 0;
  }
  // Its loads pass a row's end, so the gap to the next must be too small to hold a page.
  const int64_t row_stride = packs ? options.sample_stride : layout.axes.back().in_stride;
  const int64_t cells = packs ? options.padded : layout.axes[0].extent;
  return cells <= kShortRowBytes / layout.item && std::abs(row_stride) <= 8 * kShortRowBytes
             ? cells * layout.item
             : 0;
}

bool has_short_rolled_lines(const SequenceLayout& layout) {
  const std::vector<SequenceAxis>& axes = layout.axes;
  return layout.rule == SequenceRule::roll && layout.options.flat_cells == 0 && axes.size() > 1 &&
         !axes[0].is_batch && !axes[1].is_batch && axes[0].extent <= kRolledLineBytes / layout.item;
}

int find_block_axes(const SequenceLayout& layout) {
  const std::vector<SequenceAxis>& axes = layout.axes;
  if (!has_short_rolled_lines(layout) || !layout.out_dense() ||
      axes[0].extent * axes[1].extent > kShortPlaneItems) {
    return 0;
  }
  size_t count = 0;
  for (int64_t items = 1; count < axes.size() && !axes[count].is_batch; ++count) {
    if (axes[count].extent > kRolledBlockItems / items) break;
    items *= axes[count].extent;
  }
  return count > 2 ? count : 0;
}

// The start of each group of samples, and then the end of the last.
std::vector<uint64_t> group_starts(const Lengths& given) {
  const int64_t groups = divide_up(given.samples, kGroupSamples);
  std::vector<uint64_t> starts(groups + 1);
  parallel_for(groups, given.samples * given.values.size, [&](int64_t first, int64_t last) {
    const Lengths lengths = given;
    for (int64_t group = first; group < last; ++group) {
      const int64_t end = std::min((group + 1) * kGroupSamples, lengths.samples);
      uint64_t start = 0;
      for (int64_t sample = group * kGroupSamples; sample < end; ++sample) {
        start = lengths.combine(start, lengths.term<uint64_t>(sample));
      }
      starts[group + 1] = start;
    }
  });
  starts[0] = given.first_start<uint64_t>();
  for (int64_t k = 0; k < groups; ++k) starts[k + 1] = given.combine(starts[k], starts[k + 1]);
  return starts;
}

// Cuts a task where its groups of samples end. `groups` is empty if there is only one.
void for_each_group(const SequencePlan& plan, const Lengths lengths,
                    const std::vector<uint64_t>& groups, SequenceTask task,
                    const std::function<void(const SequenceTask&)>& body) {
  const bool packs = plan.layout.rule == SequenceRule::pack;
  const int64_t items = plan.layout.items() / (packs ? lengths.total : lengths.samples);
  uint64_t table[kGroupSamples + 1];
  for (const int64_t end = task.end; task.begin < end; task.begin = task.end) {
    const uint64_t place = task.begin / items;  // a packed cell, or a sample
    int64_t group = 0;
    if (!groups.empty()) {
      group = packs ? std::upper_bound(groups.begin() + 1, groups.end() - 1, place) -
                          (groups.begin() + 1)
                    : place / kGroupSamples;
    }
    const uint64_t first = group * kGroupSamples;
    const int64_t last = std::min<int64_t>(first + kGroupSamples, lengths.samples);
    uint64_t start = table[0] = groups.empty() ? lengths.first_start<uint64_t>() : groups[group];
    for (int64_t sample = first; sample < last; ++sample) {
      table[sample + 1 - first] = start = lengths.combine(start, lengths.term<uint64_t>(sample));
    }
    task.starts = {table, first, first, static_cast<uint64_t>(last)};
    task.end =
        last == lengths.samples ? end : std::min<int64_t>(end, (packs ? start : last) * items);
    body(task);
  }
}

}  // namespace

SequencePlan::SequencePlan(const SequenceLayout& given)
    : layout(given),
      map(given),
      out_dense(given.out_dense()),
      short_row_bytes(find_short_row_bytes(given)),
      block_axes(find_block_axes(given)),
      rolls_lines(short_row_bytes == 0 && has_short_rolled_lines(given)) {}

void for_each_task(const SequencePlan& plan, char* const* operands,
                   const std::function<void(const SequenceTask&)>& body) {
  const SequenceArrays arrays = SequenceArrays::of(plan.layout.rule, operands);
  Lengths lengths = plan.layout.options.lengths;
  lengths.values.data = arrays.per_sample;
  const bool needs_starts = has_starts(plan.layout.rule);
  std::vector<uint64_t> groups;
  if (needs_starts && lengths.samples > kGroupSamples) groups = group_starts(lengths);
  const int64_t items = plan.layout.items();
  parallel_for(items, items * plan.layout.item, [&](int64_t begin, int64_t end) {
    const SequenceTask task{arrays, lengths.values, begin, end, {}};
    needs_starts ? for_each_group(plan, lengths, groups, task, body) : body(task);
  });
}

KernelPointer plan_sequences(const SequenceLayout& layout, DType summed) {
  const auto plan = std::make_shared<const SequencePlan>(layout);
  if (summed.is_float()) {
    return named_kernel(kSums, [=](char* const* operands, const Context&) {
      for_each_task(*plan, operands, [&](const SequenceTask& task) {
        PYOPS_ACTIVE_KERNEL(sum_unpacked)(*plan, task, summed);
      });
    });
  }
  if (const int64_t bytes = layout.shared_plane_bytes();
      bytes > 0 && bytes <= kShuffledPlaneBytes &&
      layout.axes.back().extent >= kLeastShuffledPlanes &&
      layout.axes[0].extent * layout.item <= kShortRowBytes) {
    return named_kernel(kPlanes, [=](char* const* operands, const Context&) {
      PYOPS_ACTIVE_KERNEL(roll_planes)(*plan, SequenceArrays::of(SequenceRule::roll, operands));
    });
  }
  RemapLayout result;
  result.axes.push_back({layout.items(), 0, layout.item});
  const bool can_stream = plan->out_dense && plan->short_row_bytes == 0 && !layout.fill_is_array &&
                          !layout.axes[0].is_batch;
  const KernelName& name = plan->block_axes > 0        ? kBlocks
                           : plan->rolls_lines         ? kLines
                           : plan->short_row_bytes > 0 ? kShortRows
                                                       : kPieces;
  return named_kernel(name, [=](char* const* operands, const Context&) {
    const int64_t bytes = result.axes[0].extent * plan->layout.item;
    const bool streams = can_stream && worth_streaming(result, operands[0], bytes);
    for_each_task(*plan, operands, [&](const SequenceTask& task) {
      PYOPS_ACTIVE_KERNEL(write_sequences)(*plan, task, streams);
    });
  });
}

}  // namespace pyops::cpu

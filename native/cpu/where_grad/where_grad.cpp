#include "cpu/where_grad/where_grad.h"

#include <algorithm>

#include "cpu/runtime/cursor.h"
#include "cpu/runtime/pool.h"
#include "cpu/runtime/streaming.h"
#include "cpu/where_grad/tuning.h"

namespace pyops::cpu {

FoldTasks::FoldTasks(const WhereGradLayout& layout, int threads) {
  const int64_t outer = layout.result.count / (layout.inner / layout.block_rows);
  const int64_t worthwhile = std::min(layout.values.all.count / kSliceCells, kSlicedTasks);
  const int64_t fewest_tiles =
      divide_up(layout.inner, kFoldTileCells - kFoldTileCells % layout.block_cells);
  slices = std::min(worthwhile / (outer * fewest_tiles), kMostPartialSums / layout.result.count);
  slices = std::max<int64_t>(slices, 1);
  slice_cells = divide_up(layout.values.summed.count, slices);

  const int64_t wanted = std::min(worthwhile, kFewTasks * threads) / (outer * slices);
  tiles = std::max(fewest_tiles, std::min(wanted, layout.inner / kFoldChunkCells));
  tile_cells = rounded_up(divide_up(layout.inner, tiles), layout.block_cells);
  tiles = divide_up(layout.inner, tile_cells);
  count = outer * tiles * slices;
}

int64_t fold_scratch_size(const WhereGradLayout& layout) {
  const int64_t slices = FoldTasks(layout, 1).slices;
  return slices > 1 ? slices * layout.result.count * sizeof(double) : 0;
}

void fold(const WhereGradLayout& layout, bool wanted, char* const* operands, void* scratch) {
  const FoldTasks tasks(layout, thread_count());
  double* const partial = static_cast<double*>(scratch);
  const auto kernel = PYOPS_ACTIVE_KERNEL(fold_tasks);
  const bool streams =
      layout.rest
          ? worth_streaming(layout.rest->all, operands[WhereGradLayout::kRest], layout.dtype.size)
          : worth_streaming(layout.result, operands[WhereGradLayout::kSums], layout.dtype.size);
  parallel_for(tasks.count, layout.values.all.count * layout.dtype.size,
               [&](int64_t begin, int64_t end) {
                 kernel(layout, tasks, wanted, operands, partial, begin, end, streams);
               });
  if (tasks.slices == 1) return;
  visit_float(layout.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    Cursor result(layout.result, 0);
    for (int64_t cell = 0; cell < layout.result.count; ++cell, result.advance(1)) {
      double sum = 0;
      for (int64_t k = 0; k < tasks.slices; ++k) sum += partial[k * layout.result.count + cell];
      *reinterpret_cast<T*>(operands[WhereGradLayout::kSums] + result.offset()) =
          number_cast<T>(sum);
    }
  });
}

void split(const ElementwiseLayout& layout, char* const* operands) {
  const auto kernel = PYOPS_ACTIVE_KERNEL(split_cells);
  const bool streams =
      worth_streaming(layout.operands[0].walk, operands[0], layout.operands[0].size);
  parallel_for(layout.count, layout.count * layout.operands[0].size * 2,
               [&](int64_t begin, int64_t end) { kernel(layout, operands, begin, end, streams); });
}

}  // namespace pyops::cpu

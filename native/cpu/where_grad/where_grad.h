#pragma once

#include "common/where_grad/layout.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

int64_t fold_scratch_size(const WhereGradLayout& layout);

// The operands are those of WhereGradLayout::cells. Sums the terms whose mask is `wanted`.
void fold(const WhereGradLayout& layout, bool wanted, char* const* operands, void* scratch);

// The operands are dx, the condition, the gradient and dy, all but the second of 2 to 8 bytes.
void split(const ElementwiseLayout& layout, char* const* operands);

// A task sums one slice of the summed axes, for one tile of the inner cells of one outer cell.
// The slices decide the order of a sum, so they depend on the layout alone. More threads may get
// narrower tiles, which changes no sum.
struct FoldTasks {
  int64_t tile_cells;  // whole blocks
  int64_t tiles;       // per outer cell
  int64_t slices;
  int64_t slice_cells;
  int64_t count;

  FoldTasks(const WhereGradLayout& layout, int threads);
};

// With more than one slice, a task's sums go to partial[slice][result's cell].
PYOPS_DECLARE_KERNEL(void fold_tasks(const WhereGradLayout& layout, const FoldTasks& tasks,
                                     bool wanted, char* const* operands, double* partial,
                                     int64_t begin, int64_t end, bool streams))

PYOPS_DECLARE_KERNEL(void split_cells(const ElementwiseLayout& layout, char* const* operands,
                                      int64_t begin, int64_t end, bool streams))

}  // namespace pyops::cpu

#pragma once

#include "core/fold_layout.h"
#include "cpu/isa.h"

namespace pyops::cpu {

int64_t fold_scratch_size(const FoldLayout& layout);

// The operands are the result, the values and the mask. Sums the values whose mask is `wanted`.
void fold(const FoldLayout& layout, bool wanted, char* const* operands, void* scratch);

// A fold is cut into tasks by its layout alone, so the threads do not change the order of any sum.
// A task sums one slice of the summed axes, for one tile of the inner cells of one outer cell.
struct FoldTasks {
  int64_t tiles;  // per outer cell
  int64_t slices;
  int64_t slice_cells;
  int64_t count;

  explicit FoldTasks(const FoldLayout& layout);
};

// With more than one slice, a task's sums go to partial[slice][result's cell].
PYOPS_DECLARE_KERNEL(void fold_tasks(const FoldLayout& layout, const FoldTasks& tasks, bool wanted,
                                     char* const* operands, double* partial, int64_t begin,
                                     int64_t end))

}  // namespace pyops::cpu

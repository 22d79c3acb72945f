#pragma once

#include "common/index_sample/layout.h"
#include "cpu/index_sample/tuning.h"
#include "cpu/runtime/groups.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

// Each returns false if it met a bad index.

// Writes cells [begin, end) of the result.
PYOPS_DECLARE_KERNEL(bool gather_cells(const IndexSampleLayout& layout, char* const* operands,
                                       int64_t begin, int64_t end, bool streams))

// Some consecutive slots of dx: whole groups, or a part of one.
struct SlotRange {
  int64_t group;
  int64_t groups;
  int64_t first;
  int64_t slots;  // per group
};

// Whether the groups lie together in dx, and have so few picks that those are best added in place.
PYOPS_INLINE bool adds_across_groups(const IndexSampleGradLayout& layout) {
  const Walk::Step& groups = layout.dx.groups.steps[0];
  return layout.dtype.size >= 4 && groups.stride == layout.dtype.size &&
         groups.extent >= kLeastGroupsAcross && 2 * layout.picks() <= layout.rule.extent &&
         layout.rule.extent <= kNearSlots;
}

// Sums in the order of the picks. `sums` holds the range's slots as floats, or as doubles for a
// double result; if it is null, they are dense in dx and summed there.
PYOPS_DECLARE_KERNEL(bool scatter_slots(const IndexSampleGradLayout& layout, char* const* operands,
                                        SlotRange range, void* sums, bool streams))

// The same cells of some consecutive rows, of the result or of dx.
struct RowRange {
  int64_t begin;
  int64_t end;
  int64_t first_cell;
  int64_t cells;
};

PYOPS_DECLARE_KERNEL(bool gather_rows(const IndexSampleLayout& layout, char* const* operands,
                                      RowRange range, bool streams))

// Groups the picks by their row of dx. A member is the offset of a row of the incoming gradient.
PYOPS_DECLARE_KERNEL(bool sort_picks(const IndexSampleGradLayout& layout, char* const* operands,
                                     Groups& order))
PYOPS_DECLARE_KERNEL(void sum_rows(const IndexSampleGradLayout& layout, char* const* operands,
                                   const Groups& order, RowRange range, bool streams))

}  // namespace pyops::cpu

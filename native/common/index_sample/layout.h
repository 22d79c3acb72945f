#pragma once

// What both back ends know of index_sample and its gradient, which also serves scatter.

#include <optional>

#include "common/sequences/lengths.h"
#include "core/elementwise_layout.h"
#include "core/reducers.h"

namespace pyops {

enum class IndexMode : int32_t { raise, fill, clip, wrap };

// Turns an index into a slot along the axis. No slot is ever outside it.
struct IndexRule {
  static constexpr int64_t kSkip = -1;  // the cell takes the fill value, and gives no gradient
  static constexpr int64_t kBad = -2;   // likewise, and the call fails

  int64_t extent;
  int64_t from_end;  // what a negative index is moved by: 0 if they are unsigned or clipped
  int64_t ignored;
  int32_t ignores;
  int32_t size;  // of an index: 4 or 8 bytes
  IndexMode mode;
  int32_t is_signed;

  bool can_fail() const {
    return mode == IndexMode::raise || (mode != IndexMode::fill && extent == 0);
  }

  PYOPS_INLINE int64_t slot_of(int64_t index) const {
    const int64_t slot = index + (index < 0 ? from_end : 0);
    const bool skipped = ignores & (index == ignored);
    if (__builtin_expect(!skipped & (static_cast<uint64_t>(slot) < static_cast<uint64_t>(extent)),
                         1)) {
      return slot;
    }
    return skipped || mode == IndexMode::fill        ? kSkip
           : mode == IndexMode::raise || extent == 0 ? kBad
                                                     : moved_inside(index);
  }

 private:
  PYOPS_OUTLINE int64_t moved_inside(int64_t index) const {
    const bool below = index < 0 && is_signed;
    if (mode == IndexMode::clip) return below ? 0 : extent - 1;
    const int64_t rest = static_cast<uint64_t>(below ? ~index : index) % extent;
    return below ? extent - 1 - rest : rest;
  }
};

// The kernels of both directions take this operand too: an int to set on meeting a bad index, or
// null.
constexpr int kBadFlagOperand = 4;

// The operands are the result, slot 0 of x, the indices and the fill value.
struct IndexSampleLayout {
  enum { kOut, kSource, kIndex, kFill };

  ElementwiseLayout cells;
  IndexRule rule;
  int64_t slot_stride;
  int64_t row_cells;  // if above 1, each of `cells` begins a dense row that one index picks
};

// The gradient: a group is one row of slots in dx, with all the picks that add to it.
// The operands are dx, the incoming gradient and the indices.
struct IndexSampleGradLayout {
  struct Walks {
    Walk groups;
    Walk picks;  // of one group
    Walk all;
  };

  DType dtype;  // is_float(), unless it sorts
  IndexRule rule;
  bool deterministic;
  Walks dx;  // its "picks" are its slots
  Walks grad;
  Walks index;
  int64_t row_cells;  // each slot and each pick begins a dense row

  // Whether the picks are sorted by their slot. Only then is there another reduction than a sum, or
  // `segments`: the picks of a slot are neighbours, and their lengths stand in the index's place.
  bool sorts;
  Reduction reduction;
  std::optional<Lengths> segments;

  int64_t groups() const { return dx.groups.count; }
  int64_t picks() const { return grad.picks.count; }
  bool picks_evenly_spaced() const {
    return grad.picks.steps.size() == 1 && index.picks.steps.size() == 1;
  }
};

}  // namespace pyops

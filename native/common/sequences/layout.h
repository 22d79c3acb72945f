#pragma once

// What both back ends know of an operator that moves each sample's cells in its own way.

#include <vector>

#include "common/sequences/lengths.h"
#include "core/array_layout.h"
#include "core/axis.h"

namespace pyops {

enum class SequenceRule { unpack, pack, mask, flip, roll };

// Calls visit(std::integral_constant) with a rule.
template <class Visit>
auto visit_rule(SequenceRule rule, Visit&& visit) {
  using R = SequenceRule;
  switch (rule) {
    case R::unpack: return visit(std::integral_constant<R, R::unpack>{});
    case R::pack: return visit(std::integral_constant<R, R::pack>{});
    case R::mask: return visit(std::integral_constant<R, R::mask>{});
    case R::flip: return visit(std::integral_constant<R, R::flip>{});
    default: return visit(std::integral_constant<R, R::roll>{});
  }
}

// Whether a rule needs the samples' starts among the packed cells.
PYOPS_INLINE constexpr bool has_starts(SequenceRule rule) {
  return rule == SequenceRule::unpack || rule == SequenceRule::pack;
}

// An axis of the result. Strides count bytes.
struct SequenceAxis {
  int64_t extent = 1;
  int64_t out_stride = 0;
  int64_t in_stride = 0;
  int64_t fill_stride = 0;
  int64_t sample_step = 0;  // through the lengths or the shifts; for unpack, 1 along the batch
  uint64_t columns = 0;     // of the shifts that roll it, as bits
  int64_t weight = 0;       // if it is rolled as part of a flat array: its step there
  bool is_batch = false;
  bool is_time = false;  // the axis that lengths speak of; for pack, the packed one

  bool is_plain() const { return !is_batch && !is_time && columns == 0; }
};

// The constants of a rule.
struct SequenceRuleOptions {
  Lengths lengths;            // a roll uses only its `values`
  int64_t padded = 0;         // cells on the padded axis
  int64_t sample_stride = 0;  // of the array that is packed
  int64_t time_stride = 0;    // of the source
  Mode mode = Mode::constant;
  int32_t pads_before = false;

  int64_t column_stride = 0;
  int64_t flat_cells = 0;  // if not 0, the axes that have weights roll as one of this extent
  int32_t rolls_back = false;
  int32_t shifts_on_host = false;  // whatever the device; all samples then share them
};

// The result is a run of items: blocks of bytes that are dense in every array.
struct SequenceLayout {
  SequenceRule rule;
  SequenceRuleOptions options;
  std::vector<SequenceAxis> axes;  // innermost first; the first is the line
  int64_t element = 1;             // bytes
  int64_t item = 1;
  Span source;
  bool fill_is_array = false;  // otherwise it is one element in host memory, or zeros

  // Takes axes in any order, of a result that is not empty. Sorts them as the result lies in
  // memory, but so that the samples' starts are met in order, and merges the plain ones.
  void set_axes(std::vector<SequenceAxis> given, int64_t element_size);

  int64_t items() const;
  bool out_dense() const;

  // The source's step from one item of a line to the next, if it goes forwards.
  int64_t line_stride() const { return axes[0].is_time ? options.time_stride : axes[0].in_stride; }

  // Whether the result is evenly spaced lines, each within a sample, or a packed line.
  bool is_rows() const;

  // If both arrays are dense planes that all roll alike, the size of one, and else 0.
  int64_t shared_plane_bytes() const;

  // Every item and stride is a multiple of this power of two, which is at most `limit`.
  int alignment(int limit) const;
};

// The arrays of one call.
struct SequenceArrays {
  char* out;
  const char* in;
  const char* per_sample;
  const char* fill;  // null for zeros

  // A kernel's operands are these four, but a mask has no `in`, and only unpack has `fill`.
  static SequenceArrays of(SequenceRule rule, char* const* operands) {
    if (rule == SequenceRule::mask) return {operands[0], nullptr, operands[1], nullptr};
    return {operands[0], operands[1], operands[2],
            rule == SequenceRule::unpack ? operands[3] : nullptr};
  }
};

}  // namespace pyops

#pragma once

// What both back ends know of pad's gradient: each cell of dx sums the cells that were copied from
// it.

#include <vector>

#include "core/dtype.h"
#include "core/remap_layout.h"

namespace pyops {

// float32 does not serve for a sum that may take more additions than this, one after another.
constexpr int64_t kMostSingleTerms = 4 << 10;

// The positions along one axis of the gradient that add to one index, in rising order. Their
// distances alternate between two values.
template <class Index>
struct Sources {
  Index position;
  Index step;
  Index two_steps;
  Index end;

  PYOPS_INLINE bool valid() const { return position < end; }
  PYOPS_INLINE void next() {
    position += step;
    step = two_steps - step;
  }
};

template <class Index>
struct FoldedAxis {
  Index extent = 1;
  Index before = 0;
  Index length = 1;
  Index period = 0;  // 0 in edge mode, and without pads
  Index phase = 0;
  Index mirror = 0;  // 0 in wrap mode
  // These indices have one source each.
  Index plain_first = 0;
  Index plain_count = 1;

  FoldedAxis() = default;

  // An axis of extent 1 is in edge mode, and one in constant mode has no pads.
  explicit FoldedAxis(const Axis& axis)
      : extent(axis.extent), before(axis.before), length(axis.length()), period(axis.period()) {
    if (period > 0) phase = before % period;
    if (period > 0 && axis.mode != Mode::wrap) mirror = axis.mirror();
    const auto reach = [&](int64_t pad) -> int64_t {
      return pad == 0 ? 0 : period == 0 ? 1 : pad + (axis.mode == Mode::reflect);
    };
    const int64_t first = reach(axis.mode == Mode::wrap ? axis.after : axis.before);
    const int64_t count = axis.extent - reach(axis.before) - reach(axis.after);
    plain_first = count > 0 ? first : 0;
    plain_count = count > 0 ? count : 0;
  }

  PYOPS_INLINE bool is_plain(Index index) const {
    return static_cast<std::make_unsigned_t<Index>>(index - plain_first) <
           static_cast<std::make_unsigned_t<Index>>(plain_count);
  }

  PYOPS_INLINE Sources<Index> sources(Index index) const {
    if (period == 0) {
      return {index == 0 ? 0 : before + index, 1, 2,
              index == extent - 1 ? length : before + index + 1};
    }
    const auto reduced = [&](Index at) { return at < period ? at : at - period; };
    const Index a = reduced(phase + index);
    const Index b = mirror == 0 ? a : reduced(phase + mirror - index);
    if (a == b) return {a, period, 2 * period, length};
    return {a < b ? a : b, a < b ? b - a : a - b, period, length};
  }
};

// dx is the remap's input, and the incoming gradient its result. Nothing is empty.
struct PadGradLayout {
  DType dtype;             // is_float()
  std::vector<Axis> axes;  // by falling stride of dx; there is at least one
  int64_t dx_offset;
  int64_t grad_offset;

  // `pad` is not simplified, and its item is one or two of `real`.
  PadGradLayout(const RemapLayout& pad, DType real);

  int64_t count() const;

  bool has_dense_dx() const;

  // The share of dx's cells that have one source.
  double plain_share() const;

  // The bytes from the gradient's first cell to the end of its last.
  int64_t grad_reach() const;
};

}  // namespace pyops

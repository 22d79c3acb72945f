#pragma once

// What both back ends know of pad's gradient: each cell of dx sums the cells that were copied from
// it.

#include <vector>

#include "core/dtype.h"
#include "core/remap_layout.h"

namespace pyops {

// float32 does not serve for a sum that may take more additions than this, one after another.
constexpr int64_t kMostSingleTerms = 4 << 10;

// One axis of a pad, seen from its source.
template <class Index>
struct FoldedAxis : IndexInverse<Index> {
  Index before = 0;
  // These indices have one reader each.
  Index plain_first = 0;
  Index plain_count = 1;

  FoldedAxis() = default;

  // An axis of extent 1 is in edge mode, and one in constant mode has no pads.
  explicit FoldedAxis(const Axis& axis)
      : IndexInverse<Index>(axis.map(),
                            axis.period() > 0 ? axis.before % axis.period() : axis.before,
                            axis.length()),
        before(axis.before) {
    const auto reach = [&](int64_t pad) -> int64_t {
      return pad == 0 ? 0 : axis.period() == 0 ? 1 : pad + (axis.mode == Mode::reflect);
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

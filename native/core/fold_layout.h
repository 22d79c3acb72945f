#pragma once

#include <optional>

#include "core/map_layout.h"

namespace pyops {

// Sums of the cells that a mask of bytes selects, over the axes along which the result is
// broadcast. The values are seen as (outer, summed, inner), and the result as (outer, inner).
struct FoldLayout {
  // The rest, if there is one, gets each term that is not summed, and zeros for those that are.
  enum { kTerms, kMask, kSums, kRest, kOperands };

  struct Walks {
    Walk summed;
    Walk all;
  };

  DType dtype;  // of the values and the result; is_float()
  Walks values;
  Walks mask;
  Walk result;
  std::optional<Walks> rest;
  int64_t inner = 1;  // cells of the kept axes that are inside every summed one
  MapLayout cells;

  FoldLayout(const ArrayLayout& sums, const ArrayLayout& terms, const ArrayLayout& selection,
             const std::optional<ArrayLayout>& others = {})
      : dtype(sums.dtype),
        cells(others ? std::vector{terms, selection, sums, *others}
                     : std::vector{terms, selection, sums}) {
    const ArrayLayout target = sums.broadcast(terms.shape);
    AxisList outer, summed, inside;
    for (const int k : terms.memory_order()) {
      if (terms.shape[k] == 1) continue;
      const int own = k - (terms.rank() - sums.rank());
      if (own >= 0 && sums.shape[own] != 1) {
        inside.push_back(k);
      } else {
        summed.push_back(k);
        outer.insert(outer.end(), inside.begin(), inside.end());
        inside.clear();
      }
    }
    const auto join = [](AxisList first, const AxisList& second) {
      first.insert(first.end(), second.begin(), second.end());
      return first;
    };
    const auto walks = [&](const ArrayLayout& array) {
      return Walks{{array, summed}, {array, join(join(outer, summed), inside)}};
    };
    values = walks(terms);
    mask = walks(selection.broadcast(terms.shape));
    if (others) rest = walks(others->broadcast(terms.shape));
    result = Walk(target, join(outer, inside));
    for (const int k : inside) inner *= terms.shape[k];
  }
};

}  // namespace pyops

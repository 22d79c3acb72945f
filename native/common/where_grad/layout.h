#pragma once

#include <optional>

#include "core/elementwise_layout.h"

namespace pyops {

// Sums of the cells that a mask of bytes selects, over the axes along which the result is
// broadcast. The values are seen as (outer, summed, inner), and the result as (outer, inner).
//
// Where that would read memory in short runs, the last summed axes count among the inner ones.
// Those are then blocks of `block_rows` rows, and each block is summed to one row at the end.
struct WhereGradLayout {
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
  int64_t inner = 1;
  int64_t block_rows = 1;
  int64_t block_cells = 1;
  ElementwiseLayout cells;

  WhereGradLayout(const ArrayLayout& sums, const ArrayLayout& terms, const ArrayLayout& selection,
                  const std::optional<ArrayLayout>& others, int64_t most_block_cells)
      : dtype(sums.dtype),
        cells(others ? std::vector{terms, selection, sums, *others}
                     : std::vector{terms, selection, sums}) {
    AxisList order;
    for (const int k : terms.memory_order()) {
      if (terms.shape[k] != 1) order.push_back(k);
    }
    const auto is_kept = [&](int k) {
      const int own = k - (terms.rank() - sums.rank());
      return own >= 0 && sums.shape[own] != 1;
    };
    auto next = order.end();
    const auto take_last = [&](bool kept) {
      int64_t count = 1;
      while (next != order.begin() && is_kept(next[-1]) == kept) count *= terms.shape[*--next];
      return count;
    };
    inner = take_last(true);
    auto first_inside = next;
    const int64_t rows = take_last(false), blocks = take_last(true);
    if (next != order.begin() && terms.count() > 0 && rows * inner <= most_block_cells) {
      first_inside = next;
      block_rows = rows;
      block_cells = rows * inner;
      inner = blocks * block_cells;
    }
    AxisList outer, summed, inside, kept;
    for (auto k = order.begin(); k != order.end(); ++k) {
      (k >= first_inside ? inside : is_kept(*k) ? outer : summed).push_back(*k);
      if (is_kept(*k)) kept.push_back(*k);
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
    result = Walk(sums.broadcast(terms.shape), kept);
  }
};

}  // namespace pyops

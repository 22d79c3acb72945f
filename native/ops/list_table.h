#pragma once

// A list of arrays as one table of int64 words, which a call brings along. So a ragged batch needs
// no Python object for each array, and no plan is kept for it. pyops/_arrays/lists.py reads it too.

#include <cstdint>

namespace pyops {

// The head says all that the checks of a call depend on. It ends with each axis's largest extent.
// Then come all pointers, all shapes and all strides.
struct ListTable {
  enum {
    kCount,
    kRank,
    kStrideUnit,   // in bytes
    kHoldsFloats,  // for lists of numbers, if they are not all integers
    kUnevenAxes,   // a bit for each axis on which the extents differ
    kEmptyAxes,    // a bit for each axis on which some extent is 0
    kHeadWords
  };

  static int64_t words(int64_t count, int rank) {
    return kHeadWords + rank + count * (1 + 2 * rank);
  }

  explicit ListTable(int64_t* words)
      : head(words),
        largest(head + kHeadWords),
        pointers(largest + head[kRank]),
        shapes(pointers + head[kCount]),
        strides(shapes + head[kCount] * head[kRank]) {}

  int64_t *head, *largest, *pointers, *shapes, *strides;
};

}  // namespace pyops

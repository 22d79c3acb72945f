#pragma once

// Finds the windows that reach some cells of the sources, without a look at all the others.
//
// The sources are cut into buckets of about a window's size, and there are no more buckets than
// windows. A window belongs to the bucket of the lowest cell that it reads. Each back end groups
// the windows by their buckets, and a cell then looks only at the few buckets just before it.

#include "common/crop/layout.h"

namespace pyops {

struct WindowGrid {
  static constexpr int kMostCuts = 4;

  // The cells first to last of one axis.
  struct Range {
    int64_t first, last;
  };

  // One cropped axis, cut into `count` buckets of 2^bits cells.
  struct Cut {
    CropAxis axis;
    int32_t place = -1;  // among the layout's axes
    int32_t bits = 0;
    int64_t count = 1;

    // The first bucket whose windows may reach a range, and how many follow it, around the end.
    PYOPS_INLINE Range buckets_near(Range cells) const {
      const int64_t lowest = cells.first - lesser(axis.length, axis.extent) + 1;
      const int64_t last = cells.last >> bits;
      if (lowest >= 0 || axis.mode != Mode::wrap) return {lowest < 0 ? 0 : lowest >> bits, last};
      const int64_t first = (lowest + axis.extent) >> bits;
      return {first, lesser(last + count, first + count - 1)};
    }
  };

  Cut cuts[kMostCuts];
  int32_t source_bits = 0;  // a bucket holds 2^source_bits sources
  int64_t buckets = 1;

  WindowGrid() = default;
  explicit WindowGrid(const CropLayout& layout);

  // -1 for a window that reads no cell.
  PYOPS_INLINE int64_t bucket_of(const CropCall& call, int64_t window) const {
    int64_t bucket = call.source_of(window) >> source_bits;
    for (int k = kMostCuts - 1; k >= 0; --k) {
      if (cuts[k].count == 1) continue;
      const int64_t lowest = call.along(cuts[k].axis, window, 0).lowest();
      if (lowest < 0) return -1;
      bucket = bucket * cuts[k].count + (lowest >> cuts[k].bits);
    }
    return bucket;
  }

  // Calls visit(bucket) for each whose windows may reach a box of one source, in a fixed order.
  // cells_of(k) gives the box's Range on cut k. With kByRows it visits only the first bucket of
  // each row along cut 0, whose buckets follow each other.
  template <class Index, bool kByRows = false, class CellsOf, class Visit>
  PYOPS_INLINE void for_each_bucket(int64_t source, CellsOf cells_of, Visit visit) const {
    Index first[kMostCuts], last[kMostCuts], at[kMostCuts];
    PYOPS_UNROLL
    for (int k = 0; k < kMostCuts; ++k) {
      const bool is_whole = cuts[k].count == 1 || (kByRows && k == 0);
      const Range near = is_whole ? Range{0, 0} : cuts[k].buckets_near(cells_of(k));
      at[k] = first[k] = near.first, last[k] = near.last;
    }
    for (bool is_done = false; !is_done;) {
      Index bucket = source >> source_bits;
      PYOPS_UNROLL
      for (int k = kMostCuts - 1; k >= 0; --k) {
        const Index count = cuts[k].count;
        bucket = bucket * count + (at[k] < count ? at[k] : at[k] - count);
      }
      visit(bucket);
      is_done = true;
      PYOPS_UNROLL
      for (int k = 0; k < kMostCuts; ++k) {
        if (!is_done) continue;
        is_done = at[k] == last[k];
        at[k] = is_done ? first[k] : at[k] + 1;
      }
    }
  }
};

}  // namespace pyops

#pragma once

#include "core/index_map.h"

namespace pyops {

// One axis of a remap, once crops and reversal have gone into its extent and stride.
struct Axis {
  int64_t extent = 1;
  int64_t in_stride = 0;
  int64_t out_stride = 0;
  int64_t before = 0;
  int64_t after = 0;
  Mode mode = Mode::constant;

  PYOPS_INLINE int64_t length() const { return before + extent + after; }
  PYOPS_INLINE bool padded() const { return (before | after) != 0; }
  PYOPS_INLINE bool fills() const { return padded() && mode == Mode::constant; }

  // About the most output cells that read one input cell.
  double most_terms() const {
    return 1 + (mode == Mode::edge ? before + after : (before + after + extent - 1) / extent);
  }

  PYOPS_INLINE IndexMap<int64_t> map() const { return {extent, mode}; }
  PYOPS_INLINE int64_t period() const { return map().period(); }

  // The segment that starts at a position of the result. Its count may pass the axis's end.
  PYOPS_INLINE Segment segment_at(int64_t position) const {
    return map().segment_at(position - before, extent + after);
  }
};

}  // namespace pyops

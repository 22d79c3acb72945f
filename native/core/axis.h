#pragma once

#include <cstdint>

#include "core/portable.h"

namespace pyops {

enum class Mode : int32_t { constant, edge, reflect, symmetric, wrap };

// Consecutive output cells whose sources are evenly spaced.
struct Segment {
  int64_t count;
  int64_t source;  // the input index of the first cell
  int step;        // 1, 0 or -1
  bool fill;       // the cells take the fill value, and have no source
};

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

  // The distance after which the output repeats, or 0 if it does not. Needs extent >= 2.
  PYOPS_INLINE int64_t period() const {
    switch (mode) {
      case Mode::reflect: return 2 * extent - 2;
      case Mode::symmetric: return 2 * extent;
      case Mode::wrap: return extent;
      default: return 0;
    }
  }

  // In the mirroring modes, index i just past the end reads index mirror() - i.
  PYOPS_INLINE int64_t mirror() const { return 2 * extent - (mode == Mode::reflect ? 2 : 1); }

  // The segment that starts at an output position. Its count may pass the axis's end.
  PYOPS_INLINE Segment segment_at(int64_t position) const {
    int64_t i = position - before;
    if (i >= 0 && i < extent) return {extent - i, i, 1, false};
    if (mode == Mode::constant || mode == Mode::edge) {
      return {i < 0 ? -i : after, i < 0 ? 0 : extent - 1, 0, mode == Mode::constant};
    }
    const int64_t cycle = period();
    if (i < -cycle || i >= 2 * cycle) i %= cycle;
    if (i < 0) i += cycle;
    if (i >= cycle) i -= cycle;
    if (i < extent) return {extent - i, i, 1, false};
    return {cycle - i, mirror() - i, -1, false};
  }
};

}  // namespace pyops

#pragma once

// From the cells of a source back to those of a window that read them, along one axis.

#include "core/arithmetic.h"
#include "core/crop_call.h"

namespace pyops::cuda {

// With 32-bit positions, the sum of a few periods and lengths must fit.
constexpr int64_t kMostSumCells = 1 << 28;

// Consecutive cells of a window whose sources are evenly spaced.
template <class Position>
struct Stretch {
  Position count;
  Position source;           // of the first
  Position lowest, highest;  // of all. They cross if the cells take the constant.
  int step;                  // 1, 0 or -1
};

// An AxisWindow in narrower numbers. Cells count as if it were not flipped.
template <class Position>
struct SumWindow {
  Position start, length, extent, period;
  Mode mode;
  bool flipped;

  PYOPS_INLINE explicit SumWindow(const AxisWindow& window)
      : start(window.start),
        length(window.length),
        extent(window.extent),
        period(window.period),
        mode(window.mode),
        flipped(window.flipped) {}

  PYOPS_INLINE Position stored(Position cell) const { return flipped ? length - 1 - cell : cell; }

  // Position i of a period, past the source's end, reads cell mirror() - i.
  PYOPS_INLINE Position mirror() const { return period - (mode == Mode::symmetric); }

  PYOPS_INLINE Stretch<Position> stretch_at(Position cell) const {
    const Position left = length - cell;
    Position at = start + cell;
    if (period != 0 && at >= period) at = at < 2 * period ? at - period : at % period;
    if (at >= 0 && at < extent) {
      const Position count = lesser(left, extent - at);
      return {count, at, at, at + count - 1, 1};
    }
    if (period != 0) {
      const Position count = lesser(left, period - at), source = mirror() - at;
      return {count, source, source - count + 1, source, -1};
    }
    const Position edge = at < 0 ? 0 : extent - 1;
    return {at < 0 ? lesser(left, -at) : left, edge, edge, edge - (mode != Mode::edge), 0};
  }
};

// The cells of a window that read one cell of the source. They are `first`, and from there on two
// alternating steps apart, up to `end`.
template <class Position>
struct Readers {
  Position first, end, step = 1, other_step = 1;

  PYOPS_INLINE Readers(const SumWindow<Position>& window, Position cell)
      : first(cell - window.start), end(window.length) {
    if (window.period == 0) {
      const bool edge = window.mode == Mode::edge;
      if (first < end && !(edge && cell == window.extent - 1)) end = first + 1;
      if (first < 0 || (edge && cell == 0)) first = 0;
      return;
    }
    Position second = window.mode == Mode::wrap ? first : window.mirror() - cell - window.start;
    if (first < 0) first += window.period;
    if (second < 0) second += window.period;
    if (second >= window.period) second -= window.period;
    step = second == first ? window.period : second > first ? second - first : first - second;
    other_step = second == first ? step : window.period - step;
    if (second < first) first = second;
  }

  PYOPS_INLINE bool empty() const { return first >= end; }

  PYOPS_INLINE void pop() {
    const Position taken = step;
    first += taken;
    step = other_step;
    other_step = taken;
  }

  // Skips as many as the lowest digit of `term` says, whose radix is their count. Returns that.
  PYOPS_INLINE int64_t skip(int64_t& term) {
    if (first + step >= end) return 1;
    const Position both = step + other_step;
    const int64_t count =
        2 + quotient(end - first - 1, both) + quotient(end - first - step - 1, both);
    const int64_t rest = quotient(term, count);
    const Position skipped = term - rest * count;
    term = rest;
    first += (skipped >> 1) * both + (skipped & 1) * step;
    return count;
  }

  static PYOPS_OUTLINE int64_t quotient(int64_t a, int64_t b) { return a / b; }
};

}  // namespace pyops::cuda

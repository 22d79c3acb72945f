#pragma once

// One axis of one window of resize. A cell that is written is a weighted run of neighbouring cells
// that are read. The gradient has the same weights, transposed, which is again a run for each cell.
// So the kernels know neither the filter nor the direction.
//
// Positions and weights are doubles, so a long axis is as exact as a short one.

#include <cmath>
#include <cstdint>

#include "core/span.h"

namespace pyops {

// In the order of the PYOPS_RESIZE_ values.
enum class Method : int32_t { nearest, linear, cubic, opencv_cubic, lanczos, area };

// Where the result's cells lie if no window is given. All but the first are torch's conventions.
enum class Alignment : int32_t {
  edges,          // the outer edges of the result and of the source meet
  corners,        // the centres of their first and last cells meet
  float_starts,   // nearest, by each cell's start, in float32
  float_centres,  // nearest, by its centre, in float32
};

// The cells that one cell is made of.
struct Taps : Run {
  bool is_outside;  // it takes the constant
  double centre, scale;
};

struct Stretch {
  // A smaller weight is a zero but for rounding. Its cell is not read, as it may hold a NaN.
  static constexpr double kLeastWeight = 0x1p-40;

  int64_t cells;   // of the source
  int64_t length;  // of the result
  Run usable;      // the source's cells that may be read; none if the window is bad
  double start, extent;
  double width;  // of a lobe of the filter, or for `area` half that of its box
  double inverse_width;
  Method method;
  Alignment alignment;
  bool flipped;
  bool transposed;

  PYOPS_INLINE double step() const { return extent / length; }

  // Sets the window, once the other fields are.
  PYOPS_INLINE void place(double own_start, double own_extent, bool antialias, bool crop_first) {
    const bool is_good = own_extent - own_extent == own_start - own_start &&
                         (own_extent > 0 || alignment == Alignment::corners) && cells > 0;
    start = is_good ? own_start : 0;
    extent = is_good ? own_extent : 1;
    usable = {0, is_good ? cells : 0};
    if (is_good && crop_first) usable = touched(start, start + extent);
    width = method == Method::area ? within(step() / 2, 0x1p-1000, 0x1p60)
            : antialias            ? within(step(), 1, 0x1p60)
                                   : 1;
    inverse_width = 1 / (method == Method::area ? lesser(2 * width, 1.0) : width);
  }

  PYOPS_INLINE Taps taps_of(int64_t cell) const {
    Taps taps = untrimmed_taps_of(cell);
    if (method == Method::nearest) return taps;
    while (taps.count() > 0 && is_zero(taps, cell, taps.first)) ++taps.first;
    while (taps.count() > 0 && is_zero(taps, cell, taps.end - 1)) --taps.end;
    return taps;
  }

  // These may have weights of 0 at their ends, but then move one way with the cell.
  PYOPS_INLINE Taps untrimmed_taps_of(int64_t cell) const {
    if (transposed) return {readers_of(cell), false, 0, 0};
    const double centre = centre_of(flipped ? length - 1 - cell : cell);
    if (usable.end == 0 || !(centre >= 0) || is_past(centre)) return {{0, 0}, true, 0, 0};
    return {near(centre), false, centre, 1 / total(centre)};
  }

  // That of `tap`, one of the `taps` of `cell`.
  PYOPS_INLINE double weight(const Taps& taps, int64_t cell, int64_t tap) const {
    if (method == Method::nearest) return 1;
    const double centre = centre_for(taps, tap);
    const double own = unscaled(centre, transposed ? cell : tap);
    return fabs(own) < kLeastWeight ? 0 : transposed ? own / total(centre) : own * taps.scale;
  }

  // The source's cells that some cell of the result may read.
  PYOPS_INLINE Run footprint() const {
    if (usable.end == 0) return usable;
    return {near(centre_of(0)).first, near(centre_of(length - 1)).end};
  }

  // The cells that are written and may have taps.
  PYOPS_INLINE Run active_cells() const {
    if (transposed) return footprint();
    if (!(step() > 1) || alignment != Alignment::edges) return {0, length};
    const int64_t first = within(-start / step() - 2, 0, length);
    const int64_t end = within((cells - start) / step() + 2, first, length);
    return flipped ? Run{length - end, length - first} : Run{first, end};
  }

  // Whether some cell takes the constant.
  PYOPS_INLINE bool has_outside() const {
    return !transposed &&
           (usable.end == 0 || !(centre_of(0) >= 0) || is_past(centre_of(length - 1)));
  }

  PYOPS_INLINE int64_t read_cells() const { return transposed ? length : cells; }

  // The most cells that so many neighbours read. A tap more is a zero but for rounding.
  PYOPS_INLINE int64_t most_taps(int64_t neighbours = 1) const {
    const double reach = method == Method::nearest ? 1
                         : method == Method::area  ? 1 + 2 * width
                                                   : 2 * lobes() * width;
    const double others = neighbours - 1;
    double most = ceil(transposed ? (others + reach) / step() : others * step() + reach);
    const bool doubles = step() == 0.5 && length < 1 << 22;  // exact in float32 too
    const bool is_exact =
        start == 0 && (doubles || (step() == floor(step()) && alignment == Alignment::edges));
    if (method == Method::nearest && (transposed || others > 0) && !is_exact) {
      most += alignment == Alignment::edges ? 1 : 2 + ((cells + length) >> 21);
    }
    return most < read_cells() ? static_cast<int64_t>(most) : read_cells();
  }

 private:
  // A NaN gives `low`.
  static PYOPS_INLINE double within(double value, double low, double high) {
    return value > low ? (value < high ? value : high) : low;
  }

  static PYOPS_INLINE double sin_pi(double x) {
#ifdef __CUDA_ARCH__
    return sinpi(x);
#else
    return sin(M_PI * x);
#endif
  }

  PYOPS_INLINE int lobes() const { return lobes_of(method); }

  static PYOPS_INLINE int lobes_of(Method method) {
    return method == Method::linear ? 1 : method == Method::lanczos ? 3 : 2;
  }

  // `x` is in widths from the centre.
  static PYOPS_INLINE double filter(Method method, double x) {
    x = fabs(x);
    if (!(x < lobes_of(method))) return 0;
    if (method == Method::linear) return 1 - x;
    if (method == Method::lanczos) return lanczos(x);
    const double a = method == Method::cubic ? -0.5 : -0.75;
    return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (x - 1) * (x - 2) * (x - 2);
  }

  // The sine of three times an angle follows from the angle's own.
  static PYOPS_OUTLINE double lanczos(double x) {
    const double third = sin_pi(x / 3);
    return x < 0x1p-30 ? 1 : 3 * third * third * (3 - 4 * third * third) / (M_PI * M_PI * x * x);
  }

  // Dividing last keeps a centre exact wherever it lies on a cell's edge.
  PYOPS_INLINE double centre_of(int64_t cell) const {
    if (alignment < Alignment::float_starts) return start + (cell + 0.5) * extent / length;
    const float place = alignment == Alignment::float_starts ? cell : float(cell) + 0.5f;
    return place * float(step());
  }

  PYOPS_INLINE double centre_for(const Taps& taps, int64_t tap) const {
    return transposed ? centre_of(flipped ? length - 1 - tap : tap) : taps.centre;
  }

  PYOPS_INLINE bool is_past(double centre) const {
    return centre > cells && alignment == Alignment::edges;
  }

  // The usable cells that an interval touches, and at least one.
  PYOPS_INLINE Run touched(double from, double to) const {
    const int64_t first = within(floor(from), usable.first, usable.end - 1);
    return {first, static_cast<int64_t>(within(ceil(to), first + 1, usable.end))};
  }

  // The usable cells under the filter.
  PYOPS_INLINE Run near(double centre) const {
    const double reach = method == Method::nearest ? 0
                         : method == Method::area  ? width
                                                   : lobes() * width - 0.5;
    return touched(centre - reach, method == Method::nearest ? floor(centre) : centre + reach);
  }

  // The first cell of the result whose centre passes a test, as all later ones do.
  template <class Test>
  PYOPS_INLINE int64_t first_with(double likely_centre, Test passes) const {
    int64_t low = 0, high = length;
    int64_t probe = within((likely_centre - start) / step() - 0.5, 0, length - 1);
    for (int round = 0; low < high; ++round) {
      if (round > 2) probe = low + (high - low) / 2;
      passes(centre_of(probe)) ? (high = probe, --probe) : (low = ++probe);
    }
    return low;
  }

  // The result's cells that read one of the source.
  PYOPS_INLINE Run readers_of(int64_t cell) const {
    if (cell < usable.first || cell >= usable.end) return {0, 0};
    const double reach = method == Method::nearest ? 0.5
                         : method == Method::area  ? width + 0.5
                                                   : lobes() * width;
    const int64_t first = first_with(
        cell + 0.5 - reach, [&](double centre) { return centre >= 0 && near(centre).end > cell; });
    const int64_t after = first_with(cell + 0.5 + reach, [&](double centre) {
      return is_past(centre) || near(centre).first > cell;
    });
    const int64_t end = after < first ? first : after;
    return flipped ? Run{length - end, length - first} : Run{first, end};
  }

  // The filter's sum over the cells `from` up to `to`. The fields are passed one by one, so that on
  // a GPU they stay in registers.
  PYOPS_INLINE double sum_over(double centre, double from, double to) const {
    return sum_over(method, width, inverse_width, centre, from, to);
  }

  // Its time is bounded. Two points give the exact sum of a cubic over any number of equally spaced
  // ones. Lanczos is cut into pieces so small that the error is under 1e-8, and none is left with
  // up to 768 taps.
  static PYOPS_OUTLINE double sum_over(Method method, double width, double inverse_width,
                                       double centre, double from, double to) {
    const int lobes = lobes_of(method), pieces = method == Method::lanczos ? 384 : 2 * lobes;
    const auto at = [&](double distance) { return filter(method, distance * inverse_width); };
    double sum = 0;
    if (to - from <= 2 * pieces) {
      const int count = to - from;
      PYOPS_NO_UNROLL
      for (int k = 0; k < count; ++k) sum += at(from + k + 0.5 - centre);
      return sum;
    }
    PYOPS_NO_UNROLL
    for (int k = 1; k <= pieces; ++k) {
      const double edge = centre + lobes * width * (2 * k - pieces) / pieces;
      const double end = k == pieces ? to : within(ceil(edge - 0.5), from, to);
      const double count = end - from, middle = (from + end) / 2 - centre;
      const double apart = count > 1 ? sqrt((count * count - 1) / 12) : 0;
      sum += count / 2 * (at(middle - apart) + at(middle + apart));
      from = end;
    }
    return sum;
  }

  // The cells under the filter, usable or not.
  PYOPS_INLINE double lowest(double centre) const { return floor(centre - 2 * width + 0.5); }
  PYOPS_INLINE double highest(double centre) const { return ceil(centre + 2 * width - 0.5); }

  PYOPS_INLINE double overlap(double centre, double from, double to) const {
    return (lesser(to - centre, width) + lesser(centre - from, width)) * inverse_width;
  }

  PYOPS_INLINE double unscaled(double centre, int64_t tap) const {
    if (method == Method::area) return within(overlap(centre, tap, tap + 1), 0, 1);
    if (method == Method::opencv_cubic && (tap == usable.first || tap == usable.end - 1)) {
      return sum_over(centre, tap == usable.first ? lesser<double>(lowest(centre), tap) : tap,
                      tap == usable.end - 1 ? within(highest(centre), tap + 1, 0x1p64) : tap + 1);
    }
    return filter(method, (tap + 0.5 - centre) * inverse_width);
  }

  PYOPS_INLINE double total(double centre) const {
    if (method == Method::nearest) return 1;
    if (method == Method::opencv_cubic) return sum_over(centre, lowest(centre), highest(centre));
    const Run run = near(centre);
    return method == Method::area ? overlap(centre, run.first, run.end)
                                  : sum_over(centre, run.first, run.end);
  }

  PYOPS_INLINE bool is_zero(const Taps& taps, int64_t cell, int64_t tap) const {
    return fabs(unscaled(centre_for(taps, tap), transposed ? cell : tap)) < kLeastWeight;
  }
};

}  // namespace pyops

#pragma once

// crop_grad. A thread owns a few cells of dx that differ only along one axis, the walk, and adds
// what each window gives them in a fixed order.

#include <optional>

#include "core/crop_cast.h"
#include "core/crop_layout.h"
#include "core/divider.h"
#include "cuda/per_sample/crop_tuning.h"
#include "cuda/per_sample/crop_vectors.h"

namespace pyops::cuda {

// Stands for floats of any dtype, byte order and alignment, in a layout of any rank and size.
struct AnyFloat {};

template <bool kAny>
struct SumArgs {
  using Index = std::conditional_t<kAny, uint64_t, uint32_t>;
  static constexpr int kMostOthers = kAny ? CropLayout::kMostAxes : 4;

  // One digit of a thread's number.
  struct Digit {
    Divider<Index> unit, radix;

    PYOPS_INLINE Index of(Index thread) const { return radix.remainder(unit.quotient(thread)); }
  };
  struct Counted {
    CropAxis axis;
    Digit digit;
  };

  CropCall call;
  Counted walk;  // its digit is a band of kSumRows << phase_bits cells
  Counted line;  // the innermost of the cropped axes that remain
  Digit phase;
  Divider<Index> source_threads;
  Index threads;
  const uint32_t* order;  // the windows sorted by their sources, or null
  int32_t phase_bits;
  int32_t other_count;
  Counted others[kMostOthers];
};

// Gives nothing if the layout is too large for the arguments. The call has no pointers yet.
template <bool kAny>
std::optional<SumArgs<kAny>> plan_sums(const CropLayout& layout);

// The cells of a window, were it not flipped, that read one cell of the source. They are `first`,
// and from there on two alternating steps apart, up to `end`.
struct Readers {
  int64_t first, end, step = 1, other_step = 1;

  PYOPS_INLINE Readers(const AxisWindow& window, int64_t cell)
      : first(cell - window.start), end(window.length) {
    if (window.period == 0) {
      const bool edge = window.mode == Mode::edge;
      if (first < end && !(edge && cell == window.extent - 1)) end = first + 1;
      if (first < 0 || (edge && cell == 0)) first = 0;
      return;
    }
    const int64_t mirror = window.period - (window.mode == Mode::symmetric);
    int64_t second = window.mode == Mode::wrap ? first : mirror - cell - window.start;
    if (first < 0) first += window.period;
    if (second < 0) second += window.period;
    if (second >= window.period) second -= window.period;
    step = second == first ? window.period : second > first ? second - first : first - second;
    other_step = second == first ? step : window.period - step;
    if (second < first) first = second;
  }

  PYOPS_INLINE bool empty() const { return first >= end; }

  PYOPS_INLINE void pop() {
    const int64_t taken = step;
    first += taken;
    step = other_step;
    other_step = taken;
  }

  // Skips as many as the lowest digit of `term` says, whose radix is their count. Returns that.
  PYOPS_INLINE int64_t skip(int64_t& term) {
    if (first + step >= end) return 1;
    const int64_t both = step + other_step;
    const int64_t count =
        2 + quotient(end - first - 1, both) + quotient(end - first - step - 1, both);
    const int64_t rest = quotient(term, count);
    const int64_t skipped = term - rest * count;
    term = rest;
    first += (skipped >> 1) * both + (skipped & 1) * step;
    return count;
  }

  static PYOPS_OUTLINE int64_t quotient(int64_t a, int64_t b) { return a / b; }
};

// A place in grad and in std.
struct TermPlace {
  const char* grad;
  const char* std;

  PYOPS_INLINE TermPlace moved(const CropAxis& axis, int64_t cell, bool flipped = false) const {
    if (flipped) cell = axis.length - 1 - cell;
    return {grad + cell * axis.window_stride, std + cell * axis.std_stride};
  }
};

template <class T>
class CropSums {
 public:
  static constexpr bool kAny = std::is_same_v<T, AnyFloat>;
  static constexpr int R = kSumRows;
  using Args = SumArgs<kAny>;
  using Index = typename Args::Index;
  using Real = std::conditional_t<kAny, double, Computed<T>>;

  PYOPS_INLINE CropSums(const Args& args, Index thread)
      : args_(args),
        thread_(thread),
        first_row_((int64_t(args.walk.digit.of(thread)) * R << args.phase_bits) +
                   args.phase.of(thread)) {}

  PYOPS_INLINE int64_t source() const { return args_.source_threads.quotient(thread_); }

  // False only if a window gives nothing to the threads from `first` to `last`.
  static PYOPS_INLINE bool may_give(const Args& args, int64_t window, Index first, Index last) {
    const Index source = args.call.source_of(window);
    if (source < args.source_threads.quotient(first)) return false;
    if (source > args.source_threads.quotient(last)) return false;
    for (int k = -2; k < args.other_count; ++k) {
      const auto& [axis, digit] = k == -2 ? args.walk : k == -1 ? args.line : args.others[k];
      Index low = digit.unit.quotient(first);
      Index high = digit.unit.quotient(last);
      const int64_t from = digit.radix.split(low);
      const int64_t to = digit.radix.split(high);
      if (low != high || !axis.cropped()) continue;
      const int64_t cells = k == -2 ? int64_t{R} << args.phase_bits : 1;
      const int64_t end = (to + 1) * cells < axis.extent ? (to + 1) * cells : axis.extent;
      if (!args.call.along(axis, window, 0).may_read(from * cells, end - 1)) return false;
    }
    return true;
  }

  PYOPS_INLINE void add(int64_t window) {
    const CropCall& call = args_.call;
    const AxisWindow line = call.along(args_.line.axis, window, 0);
    const AxisWindow walk = call.along(args_.walk.axis, window, 0);
    const Readers on_line(line, args_.line.digit.of(thread_));
    if (on_line.empty()) return;
    for (int64_t term = 0, terms = 1; term < terms; ++term) {
      TermPlace place{call.windows + window * call.window_step, call.std.cells(window)};
      int64_t digits = term;
      terms = 1;
      for (int k = 0; k < args_.other_count; ++k) {
        const auto& [axis, digit] = args_.others[k];
        if (!axis.cropped()) {
          place = place.moved(axis, digit.of(thread_));
          continue;
        }
        const AxisWindow own = call.along(axis, window, 0);
        Readers readers(own, digit.of(thread_));
        if (readers.empty()) return;
        terms *= readers.skip(digits);
        place = place.moved(axis, readers.first, own.flipped);
      }
      for (int64_t cell = 0; cell < walk.length;) {
        Segment segment = walk.segment_at(cell);
        if (segment.count > walk.length - cell) segment.count = walk.length - cell;
        if (!segment.fill) add_segment(place, cell, segment, walk.flipped, on_line, line.flipped);
        cell += segment.count;
      }
    }
  }

  PYOPS_INLINE void store() const {
    const CropAxis& walk = args_.walk.axis;
    char* dx = args_.call.source + source() * args_.call.source_step +
               first_row_ * walk.source_stride +
               args_.line.digit.of(thread_) * args_.line.axis.source_stride;
    for (int k = 0; k < args_.other_count; ++k) {
      dx += args_.others[k].digit.of(thread_) * args_.others[k].axis.source_stride;
    }
    const int rows = rows_before(walk.extent);
    const int64_t step = walk.source_stride * (int64_t{1} << args_.phase_bits);
    PYOPS_UNROLL
    for (int j = 0; j < R; ++j) {
      if (j >= rows) continue;
      if constexpr (kAny) {
        CropCast::write_real(dx + j * step, sums_[j], args_.call.source_dtype);
      } else {
        *reinterpret_cast<T*>(dx + j * step) = number_cast<T>(sums_[j]);
      }
    }
  }

 private:
  // How many of the thread's cells are before a position on the walk.
  PYOPS_INLINE int rows_before(int64_t position) const {
    const int64_t rows = ((position - first_row_ - 1) >> args_.phase_bits) + 1;
    return rows < 0 ? 0 : rows > R ? R : rows;
  }

  PYOPS_INLINE Real read(const char* cell) const {
    if constexpr (kAny) {
      return CropArgument::any_real(cell, args_.call.window_dtype);
    } else {
      return number_cast<Real>(bit_cast<T>(load_cell<sizeof(T)>(cell)));
    }
  }

  // The segment starts at `cell` of the window along the walk.
  PYOPS_INLINE void add_segment(TermPlace place, int64_t cell, Segment segment, bool flipped,
                                Readers on_line, bool line_flipped) {
    const CropCall& call = args_.call;
    const CropAxis& walk = args_.walk.axis;
    const int64_t other_end = segment.source + segment.step * (segment.count - 1);
    const int begin = rows_before(segment.step < 0 ? other_end : segment.source);
    const int end = rows_before((segment.step < 0 ? segment.source : other_end) + 1);
    if (begin >= end) return;
    place = place.moved(walk, cell + (first_row_ - segment.source) * segment.step, flipped);
    const int64_t cells_per_row =
        (flipped ? -segment.step : segment.step) * (1 << args_.phase_bits);
    for (; !on_line.empty(); on_line.pop()) {
      const TermPlace own = place.moved(args_.line.axis, on_line.first, line_flipped);
      if (!kAny && segment.step != 0 && walk.std_stride == 0) {
        add_rows(own, cells_per_row * walk.window_stride, begin, end);
        continue;
      }
      for (int row = begin; row < end; ++row) {
        Real sum = 0;
        for (int64_t k = 0; k < (segment.step == 0 ? segment.count : 1); ++k) {
          const TermPlace term = own.moved(walk, row * cells_per_row + (flipped ? -k : k));
          sum +=
              call.normalises ? read(term.grad) / call.std.real<Real>(term.std) : read(term.grad);
        }
        PYOPS_UNROLL
        for (int j = 0; j < R; ++j) sums_[j] += j == row ? sum : 0;
      }
    }
  }

  PYOPS_INLINE void add_rows(TermPlace place, int64_t step, int begin, int end) {
    const uint32_t rows = (uint64_t{1} << end) - (1u << begin);
    Real terms[R];
    PYOPS_UNROLL
    for (int j = 0; j < R; ++j) terms[j] = rows >> j & 1 ? read(place.grad + j * step) : 0;
    if (args_.call.normalises) {
      const Real std = args_.call.std.template real<Real>(place.std);
      PYOPS_UNROLL
      for (int j = 0; j < R; ++j) {
        if (rows >> j & 1) terms[j] /= std;
      }
    }
    PYOPS_UNROLL
    for (int j = 0; j < R; ++j) sums_[j] += terms[j];
  }

  const Args& args_;
  Index thread_;
  int64_t first_row_;
  Real sums_[R] = {};
};

}  // namespace pyops::cuda

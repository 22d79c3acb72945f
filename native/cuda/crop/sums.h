#pragma once

// crop_grad. A thread owns a few cells of dx that differ only along one axis, the walk, and adds
// what each window gives them in a fixed order.

#include <optional>

#include "common/crop/cast.h"
#include "common/crop/grid.h"
#include "core/divider.h"
#include "cuda/crop/tuning.h"
#include "cuda/crop/vectors.h"
#include "cuda/runtime/groups.h"

namespace pyops::cuda {

// With 32-bit positions, the sum of a few periods and lengths must fit.
constexpr int64_t kMostSumCells = 1 << 28;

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
  WindowGrid grid;
  Digit cut_digits[WindowGrid::kMostCuts];
  int32_t walk_cut;  // which of the grid's cuts is the walk, if any
  Groups groups;     // the windows of each bucket; without lists, a thread looks at every window
  uint32_t share;    // of a dense window's bytes, which a thread asks for before it finds its own
  int32_t phase_bits;
  int32_t other_count;
  Counted others[kMostOthers];
};

// Gives nothing if the layout is too large for the arguments. The call has no pointers yet.
template <bool kAny>
std::optional<SumArgs<kAny>> plan_sums(const CropLayout& layout, const WindowGrid& grid);

// An AxisWindow in narrower numbers. Cells count as if it were not flipped.
template <class Position>
struct SumWindow {
  IndexMap<Position> map;
  Position start, length;
  bool flipped;

  PYOPS_INLINE explicit SumWindow(const AxisWindow& window)
      : map{Position(window.extent), window.mode},
        start(window.start),
        length(window.length),
        flipped(window.flipped) {}

  // Where grad has a cell.
  PYOPS_INLINE Position stored(Position cell) const { return flipped ? length - 1 - cell : cell; }

  PYOPS_INLINE Readers<Position> readers(Position cell) const {
    const Position phase = start > 0 ? map.period() - start : -start;
    return IndexInverse<Position>(map, phase, length).readers(cell);
  }
};

// A place in grad and in std.
struct TermPlace {
  const char* grad;
  const char* std;

  PYOPS_INLINE TermPlace moved(const CropAxis& axis, int64_t cell) const {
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
  using Position = std::make_signed_t<Index>;
  using Window = SumWindow<Position>;
  using Real = std::conditional_t<kAny, double, Computed<T>>;

  PYOPS_INLINE CropSums(const Args& args, Index thread)
      : args_(args),
        thread_(thread),
        first_row_((args.walk.digit.of(thread) * R << args.phase_bits) + args.phase.of(thread)) {}

  PYOPS_INLINE int64_t source() const { return args_.source_threads.quotient(thread_); }

  // Adds the windows of the buckets near the thread's cells.
  PYOPS_INLINE void add_near_windows() {
    const CropCall& call = args_.call;
    const Groups& groups = args_.groups;
    const auto cells_of = [&](int k) -> WindowGrid::Range {
      if (k != args_.walk_cut) {
        const int64_t cell = args_.cut_digits[k].of(thread_);
        return {cell, cell};
      }
      const int64_t last = args_.walk.axis.extent - 1;
      return {lesser<int64_t>(first_row_, last),
              lesser(first_row_ + (int64_t{R - 1} << args_.phase_bits), last)};
    };
    args_.grid.template for_each_bucket<uint32_t>(source(), cells_of, [&](uint32_t bucket) {
      int64_t at = call.one_to_one() ? source() : 0;
      int64_t end = call.one_to_one() ? at + 1 : call.window_count;
      if (groups.starts) at = groups.starts[bucket], end = groups.starts[bucket + 1];
      PYOPS_NO_UNROLL
      for (; at < end; ++at) {
        const int64_t window = groups.starts ? groups.lists.members[at] : at;
        if (call.source_of(window) == source()) add(window);
      }
    });
  }

  // Adds all that one window gives: for each choice of readers on the other axes, each reader on
  // the line has a column along the walk.
  PYOPS_INLINE void add(int64_t window) {
    const CropCall& call = args_.call;
    const Window line(call.along(args_.line.axis, window, 0));
    const Window walk(call.along(args_.walk.axis, window, 0));
    const Readers<Position> on_line = line.readers(args_.line.digit.of(thread_));
    if (!on_line.valid()) return;
    for (int64_t term = 0, terms = 1; term < terms; ++term) {
      TermPlace place{call.windows + window * call.window_step, call.std.cells(window)};
      int64_t digits = term;
      terms = 1;
      PYOPS_NO_UNROLL
      for (int k = 0; k < args_.other_count; ++k) {
        const auto& [axis, digit] = args_.others[k];
        Position cell = digit.of(thread_);
        if (axis.cropped()) {
          const Window own(call.along(axis, window, 0));
          Readers<Position> readers = own.readers(cell);
          if (!readers.valid()) return;
          terms *= skip(readers, digits);
          cell = own.stored(readers.position);
        }
        place = place.moved(axis, cell);
      }
      for (Readers<Position> readers = on_line; readers.valid(); readers.next()) {
        add_column(place.moved(args_.line.axis, line.stored(readers.position)), walk);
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
    for (int j = 0; j < R; ++j, dx += step) {
      if (j >= rows) continue;
      if constexpr (kAny) {
        write_real(dx, sums_[j], args_.call.source_dtype);
      } else {
        *reinterpret_cast<T*>(dx) = number_cast<T>(sums_[j]);
      }
    }
  }

 private:
  static PYOPS_OUTLINE int64_t quotient(int64_t a, int64_t b) { return a / b; }

  // Skips as many readers as the lowest digit of `term` says, whose radix is their count. Returns
  // that count.
  static PYOPS_INLINE int64_t skip(Readers<Position>& readers, int64_t& term) {
    const auto [first, step, both, end] = readers;
    if (first + step >= end) return 1;
    const int64_t count =
        2 + quotient(end - first - 1, both) + quotient(end - first - step - 1, both);
    const int64_t rest = quotient(term, count);
    const Position skipped = term - rest * count;
    term = rest;
    readers.position += (skipped >> 1) * both + (skipped & 1) * step;
    return count;
  }

  // How many of the thread's cells are before a position on the walk.
  PYOPS_INLINE int rows_before(Position position) const {
    const Position rows = ((position - first_row_ - 1) >> args_.phase_bits) + 1;
    return rows < 0 ? 0 : rows > R ? R : rows;
  }

  PYOPS_INLINE Real read(const char* cell) const {
    if constexpr (kAny) {
      return read_real(cell, args_.call.window_dtype);
    } else {
      return number_cast<Real>(bit_cast<T>(load_cell<sizeof(T)>(cell)));
    }
  }

  // Adds the window's cells along the walk, from a place whose position on it is 0.
  PYOPS_INLINE void add_column(TermPlace column, const Window& window) {
    const CropCall& call = args_.call;
    const CropAxis& walk = args_.walk.axis;
    for (Position cell = 0; cell < window.length;) {
      auto segment = window.map.segment_at(window.start + cell, window.start + window.length);
      segment.count = lesser(segment.count, window.length - cell);
      const Position first = window.stored(cell + (first_row_ - segment.source) * segment.step);
      cell += segment.count;
      const Position other_end = segment.source + (segment.count - 1) * segment.step;
      const int begin = rows_before(segment.step < 0 ? other_end : segment.source);
      const int end = rows_before((segment.step < 0 ? segment.source : other_end) + 1);
      if (begin >= end || segment.fill) continue;
      const TermPlace place = column.moved(walk, first);
      const int sign = window.flipped ? -1 : 1;
      const int cells_per_row = sign * segment.step * (1 << args_.phase_bits);
      if (!kAny && segment.step != 0 && walk.std_stride == 0) {
        add_rows(place, cells_per_row * Position(walk.window_stride), begin, end);
        continue;
      }
      PYOPS_NO_UNROLL
      for (int row = begin; row < end; ++row) {
        Real sum = 0;
        PYOPS_NO_UNROLL
        for (Position k = 0; k < (segment.step == 0 ? segment.count : 1); ++k) {
          const TermPlace term = place.moved(walk, row * cells_per_row + sign * k);
          sum +=
              call.normalises ? read(term.grad) / call.std.real<Real>(term.std) : read(term.grad);
        }
        PYOPS_UNROLL
        for (int j = 0; j < R; ++j) sums_[j] += j == row ? sum : 0;
      }
    }
  }

  PYOPS_INLINE void add_rows(TermPlace place, Position step, int begin, int end) {
    const uint32_t rows = (uint64_t{1} << end) - (1u << begin);
    Real terms[R];
    PYOPS_UNROLL
    for (int j = 0; j < R; ++j, place.grad += step) terms[j] = rows >> j & 1 ? read(place.grad) : 0;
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
  Position first_row_;
  Real sums_[R] = {};
};

}  // namespace pyops::cuda

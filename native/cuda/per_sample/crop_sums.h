#pragma once

// crop_grad. A thread owns a few cells of dx that differ only along one axis, the walk, and adds
// what each window gives them in a fixed order.

#include <optional>

#include "core/crop_cast.h"
#include "core/crop_layout.h"
#include "core/divider.h"
#include "cuda/per_sample/crop_readers.h"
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
    const Window line(call.along(args_.line.axis, window, 0));
    const Window walk(call.along(args_.walk.axis, window, 0));
    const Readers<Position> on_line(line, args_.line.digit.of(thread_));
    if (on_line.empty()) return;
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
          Readers<Position> readers(own, cell);
          if (readers.empty()) return;
          terms *= readers.skip(digits);
          cell = own.stored(readers.first);
        }
        place = place.moved(axis, cell);
      }
      for (Readers<Position> readers = on_line; !readers.empty(); readers.pop()) {
        add_column(place.moved(args_.line.axis, line.stored(readers.first)), walk);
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
        CropCast::write_real(dx, sums_[j], args_.call.source_dtype);
      } else {
        *reinterpret_cast<T*>(dx) = number_cast<T>(sums_[j]);
      }
    }
  }

 private:
  // How many of the thread's cells are before a position on the walk.
  PYOPS_INLINE int rows_before(Position position) const {
    const Position rows = ((position - first_row_ - 1) >> args_.phase_bits) + 1;
    return rows < 0 ? 0 : rows > R ? R : rows;
  }

  PYOPS_INLINE Real read(const char* cell) const {
    if constexpr (kAny) {
      return CropArgument::any_real(cell, args_.call.window_dtype);
    } else {
      return number_cast<Real>(bit_cast<T>(load_cell<sizeof(T)>(cell)));
    }
  }

  // Adds the window's cells along the walk, from a place whose position on it is 0.
  PYOPS_INLINE void add_column(TermPlace column, const Window& window) {
    const CropCall& call = args_.call;
    const CropAxis& walk = args_.walk.axis;
    for (Position cell = 0; cell < window.length;) {
      const Stretch<Position> stretch = window.stretch_at(cell);
      const Position first = window.stored(cell + (first_row_ - stretch.source) * stretch.step);
      cell += stretch.count;
      const int begin = rows_before(stretch.lowest), end = rows_before(stretch.highest + 1);
      if (begin >= end) continue;
      const TermPlace place = column.moved(walk, first);
      const int sign = window.flipped ? -1 : 1;
      const int cells_per_row = sign * stretch.step * (1 << args_.phase_bits);
      if (!kAny && stretch.step != 0 && walk.std_stride == 0) {
        add_rows(place, cells_per_row * Position(walk.window_stride), begin, end);
        continue;
      }
      PYOPS_NO_UNROLL
      for (int row = begin; row < end; ++row) {
        Real sum = 0;
        PYOPS_NO_UNROLL
        for (Position k = 0; k < (stretch.step == 0 ? stretch.count : 1); ++k) {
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

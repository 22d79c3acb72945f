// The gradient of pad. Cells with one source are copied; the others are summed in double precision.

#include "cpu/pad_grad/rows.h"
#include "common/pad_grad/layout.h"
#include "cpu/runtime/casts.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

constexpr int kMaxAxes = 65;

// Up to this many cells at a row's end are summed one by one, down a batch of rows.
constexpr int64_t kFewColumns = 8;

template <class T>
class RowSums {
 public:
  RowSums(const PadGradLayout& layout, char* dx, const char* grad)
      : axes_(layout.axes.data()),
        outer_(layout.axes.size() - 1),
        row_(layout.axes.back()),
        dx_(dx),
        grad_(grad) {
    for (int k = 0; k <= outer_; ++k) folded_[k] = FoldedAxis<int64_t>(axes_[k]);
  }

  void run(int64_t begin, int64_t end) {
    const int64_t width = row_.extent;
    int64_t rest = begin / width;
    for (int k = outer_ - 1; k >= 0; rest /= axes_[k--].extent) index_[k] = rest % axes_[k].extent;
    const int64_t batch = divide_up(kLineBatchBytes, width * sizeof(T));
    for (int64_t first = begin % width, left = end - begin; left > 0; first = 0) {
      const int64_t last = std::min(first + left, width);
      Lines rows{dx_, grad_, 1, 0, 0};
      bool plain = true;
      for (int k = 0; k < outer_; ++k) {
        rows.to += index_[k] * axes_[k].in_stride;
        rows.from += (axes_[k].before + index_[k]) * axes_[k].out_stride;
        plain &= folded_[k].is_plain(index_[k]);
      }
      if (plain && outer_ > 0 && last - first == width) {
        const int k = outer_ - 1;
        rows.count = std::min(folded_[k].plain_first + folded_[k].plain_count - index_[k], batch);
        if (rows.count * width > left) rows.count = left / width;
        rows.out_step = axes_[k].in_stride;
        rows.in_step = axes_[k].out_stride;
      }
      plain ? write_plain(rows, first, last) : write_sums(rows.to, grad_, 0, first, last);
      left -= rows.count * (last - first);
      for (int64_t k = outer_ - 1, carry = rows.count; k >= 0; --k, carry = 1) {
        if ((index_[k] += carry) < axes_[k].extent) break;
        index_[k] = 0;
      }
    }
  }

 private:
  static PYOPS_INLINE double read(const char* cell) {
    return cast_cell<Computed<T>>(load<T>(cell));
  }

  static PYOPS_INLINE void write(char* cell, double sum) {
    store(cell, cast_cell<T>(static_cast<Computed<T>>(sum)));
  }

  // Rows that have one source row each.
  __attribute__((noinline)) void write_plain(const Lines& rows, int64_t first, int64_t last) const {
    const FoldedAxis<int64_t>& row = folded_[outer_];
    const int64_t low = std::clamp(row.plain_first, first, last);
    const int64_t high = std::clamp(row.plain_first + row.plain_count, low, last);
    if (low < high) {
      // Whole rows are copied if that is all but the same, since their stores are better aligned.
      const bool whole = last - first - (high - low) <= 2 * kFewColumns;
      Lines part = rows;
      part.to += (whole ? first : low) * row_.in_stride;
      part.from += (row_.before + (whole ? first : low)) * row_.out_stride;
      move_blocks(part, row_.in_stride, row_.out_stride, whole ? last - first : high - low,
                  sizeof(T));
    }
    write_ends(rows, first, low, row.plain_first);
    write_ends(rows, high, last, row.extent - row.plain_first - row.plain_count);
  }

  // `all` counts the columns of that end, in this task or not, so that threads change no order.
  __attribute__((noinline)) void write_ends(const Lines& rows, int64_t first, int64_t last,
                                            int64_t all) const {
    if (all > kFewColumns) {
      return for_each_line(
          rows, [&](char* to, const char* from) { write_sums(to, from, outer_, first, last); });
    }
    const int64_t stride = row_.out_stride;
    for (int64_t column = first; column < last; ++column) {
      const Readers<int64_t> sources = folded_[outer_].readers(column);
      const int64_t place = column * row_.in_stride;
      for_each_line(rows, [=](char* to, const char* from) {
        double sum = -0.0;
        for (auto s = sources; s.valid(); s.next()) sum += read(from + s.position * stride);
        write(to + place, sum);
      });
    }
  }

  // Columns [first, last) of one row, summed over the sources of the axes from `axis` on.
  __attribute__((noinline)) void write_sums(char* to, const char* from, int axis, int64_t first,
                                            int64_t last) const {
    for (; first < last; first += kChunkCells) {
      const int64_t count = std::min(last - first, kChunkCells);
      double sums[kChunkCells];
      Computed<T> cells[kChunkCells];
      std::fill_n(sums, count, -0.0);
      add_rows(sums, from, axis, first, first + count);
      std::copy_n(sums, count, cells);
      char* const start = to + first * row_.in_stride;
      if (row_.in_stride == sizeof(T)) {
        cast_cells(reinterpret_cast<T*>(start), cells, count);
      } else {
        for (int64_t k = 0; k < count; ++k) write(start + k * row_.in_stride, sums[k]);
      }
    }
  }

  __attribute__((noinline)) void add_rows(double* sums, const char* from, int axis, int64_t first,
                                          int64_t last) const {
    if (axis == outer_) return add_row(sums, from, first, last);
    for (auto s = folded_[axis].readers(index_[axis]); s.valid(); s.next()) {
      add_rows(sums, from + s.position * axes_[axis].out_stride, axis + 1, first, last);
    }
  }

  __attribute__((noinline)) void add_row(double* sums, const char* from, int64_t first,
                                         int64_t last) const {
    const int64_t stride = row_.out_stride;
    for (int64_t position = 0, count; position < row_.length(); position += count) {
      const Segment segment = row_.segment_at(position);
      count = std::min(segment.count, row_.length() - position);
      const int64_t end = segment.source + segment.step * (count - 1);
      const int64_t low = std::max(std::min(segment.source, end), first);
      const int64_t cells = std::min(std::max(segment.source, end) + 1, last) - low;
      if (cells <= 0) continue;
      double* const to = sums + (low - first);
      const char* const start = from + (position + segment.step * (low - segment.source)) * stride;
      if (segment.step == 0) {
        double sum = *to;
        for (int64_t k = 0; k < count; ++k) sum += read(start + k * stride);
        *to = sum;
      } else if (segment.step * stride == sizeof(T)) {
        Computed<T> terms[kChunkCells];
        cast_cells(terms, reinterpret_cast<const T*>(start), cells);
        for (int64_t k = 0; k < cells; ++k) to[k] += terms[k];
      } else if (segment.step * stride == -int64_t{sizeof(T)}) {
        Computed<T> terms[kChunkCells];
        cast_cells(terms, reinterpret_cast<const T*>(start) - (cells - 1), cells);
        for (int64_t k = 0; k < cells; ++k) to[k] += terms[cells - 1 - k];
      } else {
        for (int64_t k = 0; k < cells; ++k) to[k] += read(start + k * segment.step * stride);
      }
    }
  }

  const Axis* axes_;
  int outer_;  // the number of axes outside the row
  const Axis row_;
  char* dx_;
  const char* grad_;
  FoldedAxis<int64_t> folded_[kMaxAxes];
  int64_t index_[kMaxAxes];
};

}  // namespace

void pad_grad_cells(const PadGradLayout& layout, char* dx, const char* grad, int64_t begin,
                    int64_t end) {
  visit_float(layout.dtype, [&](auto tag) {
    RowSums<typename decltype(tag)::type>(layout, dx, grad).run(begin, end);
  });
}

}  // namespace pyops::cpu::PYOPS_ISA

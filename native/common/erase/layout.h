#pragma once

// What both back ends know of erase. The operands are the result, x, start, extent and the value.

#include <cstring>

#include "common/sequences/lengths.h"
#include "core/span.h"

namespace pyops {

struct EraseLayout {
  enum { kOut, kX, kStart, kExtent, kValue };
  static constexpr int kMostAxes = 16;

  struct Axis {
    int64_t extent = 1, stride = 0, value_stride = 0;
    int32_t column = -1;  // negative if a box has all of it
  };

  // The start or the extent of each box.
  struct Numbers {
    SampleIntegers values;
    int64_t sample_stride, box_stride, column_stride;

    // Unsigned ones that are too large for int64 stay large.
    PYOPS_INLINE int64_t at(int64_t sample, int64_t box, int column) const {
      const int64_t bits =
          values.bits_at(sample * sample_stride + box * box_stride + column * column_stride);
      return bits < 0 && !values.is_signed ? INT64_MAX : bits;
    }
  };

  // One box: its first cell, and its cells on each axis.
  struct Box {
    char* out;
    const char* value;
    int64_t counts[kMostAxes];
    int64_t rows = 1;  // the cells of all axes but the first two

    PYOPS_INLINE Box(const EraseLayout& layout, int64_t number)
        : Box(layout, number, [&](int k) { return Run{0, layout.axes[k].extent}; }) {}

    // The part of it that lies within some cells of each axis, which are asked for in order.
    template <class Within>
    PYOPS_INLINE Box(const EraseLayout& layout, int64_t number, Within within) {
      const int64_t sample = number / layout.boxes, box = number % layout.boxes;
      out = layout.out + sample * layout.batch.stride;
      value = (layout.value ? layout.value : layout.held) + sample * layout.batch.value_stride;
      for (int k = 0; k < layout.rank; ++k) {
        const Axis& axis = layout.axes[k];
        int64_t first = 0, count = axis.extent;
        if (axis.column >= 0) {
          first = layout.start.at(sample, box, axis.column),
          count = layout.extent.at(sample, box, axis.column);
          if (first < 0) count = count > 0 ? count + first : 0, first = 0;
          first = lesser(first, axis.extent);
          count = count > 0 ? lesser(count, axis.extent - first) : 0;
        }
        const Run allowed = within(k);
        const int64_t end = lesser(first + count, allowed.end);
        first = first < allowed.first ? allowed.first : first;
        count = first < end ? end - first : 0;
        if (count > 0) out += first * axis.stride, value += first * axis.value_stride;
        counts[k] = count;
        rows *= k < 2 ? count > 0 : count;
      }
    }

    // Moves to one of the rows.
    PYOPS_INLINE void find(const EraseLayout& layout, int64_t row, char*& to,
                           const char*& from) const {
      to = out, from = value;
      for (int k = 2; k < layout.rank; ++k) {
        const int64_t rest = row < counts[k] ? 0 : row / counts[k], place = row - rest * counts[k];
        to += place * layout.axes[k].stride, from += place * layout.axes[k].value_stride;
        row = rest;
      }
    }
  };

  // From the innermost; there are at least three. The first is taken whole, and with the second
  // makes a row. A cell is a word of `size` bytes.
  Axis axes[kMostAxes];
  Axis batch;
  int32_t rank, size;
  int64_t boxes;  // of a sample
  int64_t sample_bytes;
  Numbers start, extent;
  bool has_runs;  // a row is one run of the result, and likewise of the value unless that is `held`
  bool by_value;
  bool is_dense;  // x and the result lie alike, sample after sample, with no gaps

  char* out = nullptr;
  const char* value = nullptr;
  alignas(16) char held[16] = {};  // a value that is no array, repeated

  EraseLayout bound(char* const* operands) const {
    EraseLayout own = *this;
    own.out = operands[kOut];
    own.start.values.data = operands[kStart], own.extent.values.data = operands[kExtent];
    if (!by_value) own.value = operands[kValue];
    for (size_t at = 0; by_value && at < sizeof held; at += size)
      std::memcpy(own.held + at, operands[kValue], size);
    return own;
  }
};

}  // namespace pyops

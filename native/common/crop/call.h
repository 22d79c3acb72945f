#pragma once

// What a kernel of crop or crop_grad reads of one call, for host and device.

#include "core/argument.h"
#include "core/index_map.h"

namespace pyops {

// An axis other than the batch. The source is x or dx, and the windows are out or grad.
struct CropAxis {
  // The column of an axis over the two parts of a complex cell, of which one has no mean.
  static constexpr int16_t kComplexParts = -2;

  int64_t length = 1;  // of a window
  int64_t extent = 1;  // of the source, or the largest in a list
  int64_t source_stride = 0;
  int64_t window_stride = 0;
  int64_t constant_stride = 0;
  int64_t mean_stride = 0;
  int64_t std_stride = 0;
  int16_t column = -1;  // in start and flip; negative if the axis is taken whole
  int16_t slot = -1;    // in a row of a list's table; negative if there is none
  Mode mode = Mode::edge;

  PYOPS_INLINE bool cropped() const { return column >= 0; }
  PYOPS_INLINE bool fills() const { return mode == Mode::constant; }
  bool has_own_values() const { return (constant_stride | mean_stride | std_stride) != 0; }
};

// One window along one axis. Its start is moved, with no effect on any cell, into [0, period) in
// the modes that repeat and into [-length, extent] in the others, so no position can overflow.
struct AxisWindow {
  int64_t start;
  int64_t length;
  int64_t extent;
  int64_t stride;  // of the source
  int64_t origin;  // the offset of the source's cell 0
  int64_t period;  // 0 if the mode does not repeat
  Mode mode;
  bool flipped;

  PYOPS_INLINE IndexMap<int64_t> map() const { return {extent, mode}; }

  // A flipped window is a plain one of the reversed source, since no mode favours a side.
  PYOPS_INLINE AxisWindow forwards() const {
    AxisWindow plain = *this;
    if (!flipped) return plain;
    plain.flipped = false;
    plain.origin += (extent - 1) * stride;
    plain.stride = -stride;
    plain.move_to(extent - length - start);
    return plain;
  }

  // `position` may be any number.
  PYOPS_INLINE void move_to(int64_t position) {
    if (period == 0) {
      start = position < -length ? -length : position > extent ? extent : position;
      return;
    }
    if (position < -period || position >= period) position = remainder(position, period);
    start = position < 0 ? position + period : position;
  }

  // For cell < length, of a window that is not flipped. The count may pass the window's end.
  PYOPS_INLINE Segment segment_at(int64_t cell) const {
    return map().segment_at(start + cell, start + length);
  }

  PYOPS_INLINE bool inside() const { return start >= 0 && start + length <= extent; }

  // The lowest cell that it reads, or -1 if it reads none. It reads at most `length` neighbours
  // from there on, which in wrap mode go around the source's end.
  PYOPS_INLINE int64_t lowest() const {
    const int64_t last = start + length - 1;
    if (mode == Mode::constant && (last < 0 || start >= extent)) return -1;
    if (start < 0 || (map().mirrors() && last >= period)) return 0;
    const auto folded = map().folded();
    return lesser(folded.source_of(start), folded.source_of(map().mirrors() ? last : start));
  }

  // False only if no cell comes from the source's cells first to last.
  PYOPS_INLINE bool may_read(int64_t first, int64_t last) const {
    if (period != 0 && !inside()) return true;
    const bool edge = mode == Mode::edge;
    return (start <= last || (edge && last == extent - 1)) &&
           (start + length > first || (edge && first == 0));
  }

  static PYOPS_OUTLINE int64_t remainder(int64_t a, int64_t b) { return a % b; }
};

struct CropCall {
  SampleArgument start, samples, flip, constant, mean, std, extent;
  char* source = nullptr;
  char* windows = nullptr;

  // For a list, a row for each source: its pointer, then an extent and a stride for each slot.
  const int64_t* table = nullptr;
  int64_t table_width = 0;

  int64_t source_count = 0;
  int64_t source_step = 0;
  int64_t window_count = 0;
  int64_t window_step = 0;
  DType source_dtype;
  DType window_dtype;
  bool picks = false;  // there are samples
  bool normalises = false;
  // The constant is not of the source's dtype, but of the arithmetic's, or else of the result's.
  bool constant_is_cast = false;

  // Whether window k, and no other, comes from source k.
  PYOPS_INLINE bool one_to_one() const { return !picks && source_count == window_count; }

  // A sample counted from 0. It may be out of range.
  PYOPS_INLINE int64_t sample_of(int64_t window) const {
    const int64_t sample = samples.integer(samples.cells(window));
    if (sample >= 0) return sample;
    return samples.dtype.kind == Kind::integer ? sample + source_count : source_count;
  }

  PYOPS_INLINE int64_t source_of(int64_t window) const {
    const int64_t sample = picks ? sample_of(window) : window;
    return sample < 0 ? 0 : sample < source_count ? sample : source_count - 1;
  }

  PYOPS_INLINE char* source_at(int64_t index) const {
    return table ? reinterpret_cast<char*>(table[index * table_width])
                 : source + index * source_step;
  }

  // The extent and the stride of one source of a list, on an axis that has a slot.
  PYOPS_INLINE const int64_t* table_entry(const CropAxis& axis, int64_t index) const {
    return table + index * table_width + 1 + 2 * axis.slot;
  }

  // `index` is source_of(window).
  PYOPS_INLINE AxisWindow along(const CropAxis& axis, int64_t window, int64_t index) const {
    AxisWindow own{0, axis.length, axis.extent, axis.source_stride, 0, 0, axis.mode, false};
    if (axis.slot >= 0) {
      const int64_t* const entry = table_entry(axis, index);
      if (axis.cropped()) own.extent = entry[0];
      own.stride = entry[1];
    }
    if (!axis.cropped()) return own;
    own.flipped = flip.cells(window)[axis.column * flip.column_step] != 0;
    int64_t position = start.integer(start.cells(window) + axis.column * start.column_step);
    if (own.extent == 1 && !axis.fills()) own.mode = Mode::edge;
    own.period = own.map().period();
    if (position < 0 && start.dtype.kind != Kind::integer) {
      position = own.period == 0 ? INT64_MAX : unsigned_remainder(position, own.period);
    }
    own.move_to(position);
    return own;
  }

  static PYOPS_OUTLINE int64_t unsigned_remainder(uint64_t a, uint64_t b) { return a % b; }
};

// Where a cell is in the result and in the arrays that broadcast to it.
struct CropPlace {
  char* out;
  const char* constant;
  const char* mean;
  const char* std;
  bool is_imaginary = false;

  PYOPS_INLINE CropPlace(const CropCall& call, int64_t window)
      : out(call.windows + window * call.window_step),
        constant(call.constant.cells(window)),
        mean(call.mean.cells(window)),
        std(call.std.cells(window)) {}

  PYOPS_INLINE void move(const CropAxis& axis, int64_t cells) {
    out += cells * axis.window_stride;
    constant += cells * axis.constant_stride;
    mean += cells * axis.mean_stride;
    std += cells * axis.std_stride;
    is_imaginary |= axis.column == axis.kComplexParts && cells != 0;
  }
};

}  // namespace pyops

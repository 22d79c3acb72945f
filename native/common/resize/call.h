#pragma once

// What a kernel of resize or resize_grad reads of one call, for host and device. A kernel reads the
// input and writes the result: the source and the windows, or for the gradient the other way round.

#include "common/crop/call.h"
#include "common/resize/stretch.h"
#include "core/reals.h"

namespace pyops {

struct ResizeRule {
  static constexpr int kMostSteps = 3;

  Method method = Method::linear;
  Alignment alignment = Alignment::edges;
  bool antialias = false;
  bool crop_first = false;
  bool gradient = false;
  bool has_extent = false;
  bool has_windows = false;  // a start, an extent, a flip or a list: the weights follow from data
  bool moves = false;        // the cells are words, which are only moved

  // Without an extent, the step of the first columns. With 0 the window is the whole source.
  double steps[kMostSteps] = {};

  // The range of an integer source.
  double least = -HUGE_VAL, greatest = HUGE_VAL;
};

struct ResizeCall : CropCall, ResizeRule {
  PYOPS_INLINE DType input_dtype() const { return gradient ? window_dtype : source_dtype; }
  PYOPS_INLINE DType result_dtype() const { return gradient ? source_dtype : window_dtype; }

  PYOPS_INLINE int64_t result_count() const { return gradient ? source_count : window_count; }

  // Whether a result sums several windows, or none.
  PYOPS_INLINE bool shares_sources() const { return gradient && !one_to_one(); }

  PYOPS_INLINE const char* input_of(int64_t window) const {
    return gradient ? windows + window * window_step : source_at(source_of(window));
  }
  PYOPS_INLINE char* result_at(int64_t index) const {
    return gradient ? source + index * source_step : windows + index * window_step;
  }

  PYOPS_INLINE int64_t result_cells(const CropAxis& axis) const {
    return gradient ? axis.extent : axis.length;
  }
  PYOPS_INLINE int64_t result_stride(const CropAxis& axis) const {
    return gradient ? axis.source_stride : axis.window_stride;
  }
  PYOPS_INLINE int64_t input_stride(const CropAxis& axis, int64_t window) const {
    if (gradient) return axis.window_stride;
    return axis.slot < 0 ? axis.source_stride : table_entry(axis, source_of(window))[1];
  }

  // An axis that is not resized gets one that takes each cell as it is.
  PYOPS_INLINE Stretch stretch(const CropAxis& axis, int64_t window) const {
    Stretch own;
    const bool is_resized = axis.cropped();
    own.cells =
        is_resized && axis.slot >= 0 ? table_entry(axis, source_of(window))[0] : axis.extent;
    own.length = axis.length;
    own.method = is_resized ? method : Method::nearest;
    own.alignment = is_resized ? alignment : Alignment::edges;
    own.flipped = is_resized && flip.cells(window)[axis.column * flip.column_step] != 0;
    own.transposed = gradient;
    const auto read = [&](const SampleArgument& argument) {
      return argument.real<double>(argument.cells(window) + axis.column * argument.column_step);
    };
    double first = is_resized ? read(start) : 0, size = own.cells;
    if (own.alignment == Alignment::corners) {
      const double step = own.length > 1 ? (size - 1) / (own.length - 1) : 0;
      first = antialias ? 0 : 0.5 - step / 2, size = step * own.length;
    } else if (is_resized && has_extent) {
      size = read(extent);
    } else if (is_resized && axis.column < kMostSteps && steps[axis.column] > 0) {
      size = steps[axis.column] * own.length;
    }
    own.place(first, size, antialias, crop_first);
    return own;
  }

  // The steps after the weighted sum of a cell of resize, for any dtypes and alignment.
  PYOPS_OUTLINE void finish(const CropPlace& place, double sum, bool is_outside) const {
    if (is_outside && !normalises) {
      return Conversion(constant.dtype, window_dtype)(place.out, place.constant);
    }
    sum = is_outside       ? read_real(place.constant, constant.dtype)
          : sum < least    ? least
          : sum > greatest ? greatest
                           : sum;
    if (normalises) {
      sum = (sum - (place.is_imaginary ? 0 : mean.real<double>(place.mean))) /
            std.real<double>(place.std);
    }
    write_rounded(place.out, sum, window_dtype);
  }

  // A boolean is an integer of one bit.
  template <class T>
  static PYOPS_INLINE T rounded(double value) {
    return from_double<T>(std::is_same_v<T, Bool> ? rint(value) : value);
  }

  static PYOPS_INLINE void write_rounded(char* cell, double value, DType dtype) {
    visit_real(dtype, [&](auto tag) {
      const auto own = rounded<typename decltype(tag)::type>(value);
      Conversion({dtype.kind, false, dtype.size}, dtype)(cell, reinterpret_cast<const char*>(&own));
    });
  }
};

}  // namespace pyops

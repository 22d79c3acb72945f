#pragma once

// What both back ends know of resize and resize_grad before a call.

#include "common/crop/layout.h"
#include "common/resize/call.h"

namespace pyops {

struct ResizeLayout {
  CropLayout crop;  // whose cropped axes are the resized ones; there is at least one
  ResizeRule rule;

  // The axes by the parts that they play, which follow the input's order in memory. A row is the
  // innermost resized axis `x` with the channels that lie within it, and `y` goes from row to row.
  // One that is missing has one cell.
  CropAxis channels, x, y;
  std::vector<CropAxis> depths;  // the other resized axes
  std::vector<CropAxis> planes;  // the other axes that are not resized, from the innermost

  ResizeLayout(CropLayout crop, const ResizeRule& rule);

  // Without pointers, it serves to ask for extents and strides, and for weights if no data sets
  // them.
  ResizeCall call() const { return {crop.call, rule}; }

  // The most cells that so many neighbours read. Where windows are data, that of the usual ones,
  // which are the whole source.
  int64_t usual_taps(const CropAxis& axis, int64_t neighbours = 1) const;

  // Whether the constant, the mean and the std are the same all over a channel of a plane.
  bool has_even_values() const;

  // The strides of an array, or-ed.
  uint64_t input_stride_bits() const;
  uint64_t result_stride_bits() const;
};

}  // namespace pyops

#pragma once

// What both back ends know of lrn and its gradient.

#include <array>
#include <cstdlib>

#include "core/elementwise_layout.h"

namespace pyops {

// A pixel is one cell of all the axes but the channels'.
struct LrnLayout {
  // The third is the incoming gradient, or forwards the scale, which may be absent.
  enum { kResult, kX, kThird, kOperands };

  DType dtype;  // is_float(); the scale's is the type that this computes in
  bool backward;
  int64_t channels;
  int64_t before;  // channels on either side of a window's own, fewer than `channels`
  int64_t after;
  double alpha;  // the factor of the sum of squares
  double beta;
  double k;
  ElementwiseLayout pixels;
  std::array<int64_t, kOperands> channel_strides;

  int operand_count() const { return static_cast<int>(pixels.operands.size()); }
  int64_t reach() const { return before > after ? before : after; }

  // Whether in the result an axis's pixels lie closer together than neighbouring channels.
  bool lies_inside_channels(const ElementwiseLayout::SharedAxis& axis) const {
    return channels == 1 || std::abs(axis.strides[kResult]) < std::abs(channel_strides[kResult]);
  }
  bool has_planes() const { return pixels.count > 1 && lies_inside_channels(pixels.axes[0]); }
};

}  // namespace pyops

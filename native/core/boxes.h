#pragma once

// Cuts the pads of an array into boxes that do not overlap, so that ordinary remaps can write them.

#include <vector>

#include "core/remap_layout.h"

namespace pyops {

struct ConstantBox {
  int axis;  // the last one in whose constant pad the box lies
  int side;  // 0 before, 1 after
  std::vector<int64_t> start;
  std::vector<int64_t> shape;
};

// The cells that lie in a pad of constant mode. `padded` is not simplified.
std::vector<ConstantBox> constant_boxes(const RemapLayout& padded);

// The remap that writes a box: from an array with the result's shape and the given strides or, if
// there are none, from the fill value.
RemapLayout box_remap(const RemapLayout& padded, const ConstantBox& box, const int64_t* strides);

// The remap that writes no pad.
RemapLayout interior_of(RemapLayout padded);

// The remaps that write the cells of the pads that are in no box, from the interior of the same
// array.
std::vector<RemapLayout> halo_remaps(const RemapLayout& padded);

}  // namespace pyops

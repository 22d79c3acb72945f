#pragma once

#include <vector>

#include "core/remap_layout.h"

namespace pyops {

// Arrays that are padded into one result. They share its lengths and strides, and nothing is empty
// but some of them.
struct BatchLayout {
  std::vector<RemapLayout> arrays;  // not simplified; each has its place in out_offset

  // Of an array that gives the cells in constant mode, with the batch axis first; or none.
  std::vector<int64_t> constant_strides;
};

}  // namespace pyops

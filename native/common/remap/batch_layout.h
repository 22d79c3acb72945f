#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "core/dtype.h"
#include "core/remap_layout.h"

namespace pyops {

// Arrays that are padded into one result. They share its lengths and strides, and nothing is empty
// but some of them.
struct BatchLayout {
  // The fill value is one element in host memory, or null for zeros. With `constant_strides` it is
  // an array on the device.
  enum { kOut, kConstant, kFirstInput };

  struct Array {
    DType dtype;
    int64_t in_offset;
  };

  DType dtype;
  int rank = 0;          // without the batch axis
  int64_t out_step = 0;  // from one array's place to the next
  std::vector<Array> arrays;
  std::vector<Axis> axes;  // of each array in turn; not simplified

  // Of an array that gives the cells in constant mode, with the batch axis first; or none.
  std::vector<int64_t> constant_strides;

  int64_t count() const { return arrays.size(); }
  const Axis* axes_of(int64_t k) const { return axes.data() + k * rank; }

  // Of one array's place.
  int64_t out_items() const {
    int64_t items = 1;
    for (int k = 0; k < rank; ++k) items *= axes[k].length();
    return items;
  }

  bool casts() const {
    return std::any_of(arrays.begin(), arrays.end(),
                       [&](const Array& array) { return array.dtype != dtype; });
  }

  RemapLayout remap(int64_t k) const {
    return {{axes_of(k), axes_of(k + 1)}, dtype.size, arrays[k].in_offset, k * out_step};
  }
};

using SharedBatch = std::shared_ptr<const BatchLayout>;

}  // namespace pyops

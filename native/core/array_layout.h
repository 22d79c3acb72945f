#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/dtype.h"
#include "core/span.h"

namespace pyops {

using Shape = std::vector<int64_t>;
using AxisList = std::vector<int>;

std::string shape_text(const Shape& shape);

struct ArrayLayout {
  DType dtype;
  Shape shape;
  Shape strides;          // in bytes
  bool by_value = false;  // one element in host memory, whatever the device

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t count() const;
  Span span() const;
  bool may_overlap_itself() const;

  // The axes from the largest stride to the smallest.
  AxisList memory_order() const;

  // A dense layout with the same order of axes. An axis of stride 0 keeps it.
  ArrayLayout packed(DType new_dtype) const;

  bool broadcasts_to(const Shape& target) const;
  ArrayLayout broadcast(const Shape& target) const;

  // The same memory as smaller elements, along a new last axis of `parts` cells. An empty array
  // gains no stride, since its pointer may be null.
  ArrayLayout split(DType part, int64_t parts) const;
};

// How to visit an array's cells along some of its axes.
struct Walk {
  struct Step {
    int64_t extent;
    int64_t stride;
  };

  std::vector<Step> steps;  // innermost first; there is at least one
  int64_t count = 1;

  Walk() = default;

  // `axes` go from the outermost. Neighbours that step through memory as one are merged.
  Walk(const ArrayLayout& layout, const AxisList& axes);

  bool is_dense(int64_t element_size) const {
    return steps.size() == 1 && (steps[0].stride == element_size || count <= 1);
  }

  int64_t offset_of(int64_t position) const;
};

}  // namespace pyops

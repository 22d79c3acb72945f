#include "core/elementwise_layout.h"

#include <algorithm>

namespace pyops {

ElementwiseLayout::ElementwiseLayout(const std::vector<ArrayLayout>& arrays)
    : count(arrays[0].count()) {
  const Shape& shape = arrays[0].shape;
  const AxisList order = arrays[0].memory_order();
  std::vector<SharedAxis> unmerged(shape.size());
  for (const ArrayLayout& array : arrays) {
    const ArrayLayout wide = array.broadcast(shape);
    for (size_t k = 0; k < shape.size(); ++k) {
      unmerged[k].extent = shape[k];
      unmerged[k].strides[operands.size()] = wide.strides[k];
    }
    operands.push_back({Walk(wide, order), array.dtype.size, array.by_value});
  }
  const auto merges = [&](int64_t outer, int64_t inner) {
    return steps_over(outer, inner, axes.back().extent);
  };
  for (auto k = order.rbegin(); k != order.rend(); ++k) {
    const SharedAxis& axis = unmerged[*k];
    if (axis.extent == 1) continue;
    if (!axes.empty() &&
        std::equal(axis.strides.begin(), axis.strides.end(), axes.back().strides.begin(), merges)) {
      axes.back().extent *= axis.extent;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, {}});
}

}  // namespace pyops

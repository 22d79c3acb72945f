#include "core/array_layout.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace pyops {

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const int64_t extent : shape) text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "(" + text + (shape.size() == 1 ? ",)" : ")");
}

int64_t ArrayLayout::count() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Span ArrayLayout::span() const {
  Span span{0, dtype.size};
  for (int k = 0; k < rank(); ++k) span.extend(shape[k], strides[k], "an array's span");
  return span;
}

bool ArrayLayout::may_overlap_itself() const {
  if (count() == 0) return false;
  const AxisList order = memory_order();
  int64_t reach = dtype.size;
  for (auto k = order.rbegin(); k != order.rend(); ++k) {
    if (shape[*k] > 1 && std::abs(strides[*k]) < reach) return true;
    reach += (shape[*k] - 1) * std::abs(strides[*k]);
  }
  return false;
}

AxisList ArrayLayout::memory_order() const {
  AxisList order(rank());
  std::iota(order.begin(), order.end(), 0);
  // An axis that does not move goes outermost.
  const auto reach = [&](int k) { return strides[k] == 0 ? INT64_MAX : std::abs(strides[k]); };
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return reach(a) > reach(b); });
  return order;
}

ArrayLayout ArrayLayout::packed(DType new_dtype) const {
  ArrayLayout dense{new_dtype, shape, strides, by_value};
  const AxisList order = memory_order();
  int64_t bytes = new_dtype.size;
  for (auto k = order.rbegin(); k != order.rend(); ++k) {
    if (strides[*k] == 0) continue;
    dense.strides[*k] = bytes;
    bytes = checked_multiply(bytes, shape[*k], "a converted array's size");
  }
  return dense;
}

bool ArrayLayout::broadcasts_to(const Shape& target) const {
  return shape.size() <= target.size() &&
         std::equal(shape.rbegin(), shape.rend(), target.rbegin(),
                    [](int64_t own, int64_t wanted) { return own == wanted || own == 1; });
}

ArrayLayout ArrayLayout::broadcast(const Shape& target) const {
  ArrayLayout wide{dtype, target, Shape(target.size()), by_value};
  for (int k = 0; k < rank(); ++k) {
    if (shape[k] != 1) wide.strides[target.size() - rank() + k] = strides[k];
  }
  return wide;
}

ArrayLayout ArrayLayout::split(DType part, int64_t parts) const {
  ArrayLayout finer = *this;
  finer.dtype = part;
  finer.shape.push_back(parts);
  finer.strides.push_back(parts > 1 && count() > 0 ? part.size : 0);
  return finer;
}

Walk::Walk(const ArrayLayout& layout, const AxisList& axes) {
  for (auto k = axes.rbegin(); k != axes.rend(); ++k) {
    const Step step{layout.shape[*k], layout.strides[*k]};
    count *= step.extent;
    if (step.extent == 1) continue;
    if (!steps.empty() && steps_over(step.stride, steps.back().stride, steps.back().extent)) {
      steps.back().extent *= step.extent;
    } else {
      steps.push_back(step);
    }
  }
  if (count <= 1) steps.assign(1, {1, 0});
}

int64_t Walk::offset_of(int64_t position) const {
  int64_t offset = 0;
  for (size_t k = 0; k + 1 < steps.size(); ++k) {
    offset += position % steps[k].extent * steps[k].stride;
    position /= steps[k].extent;
  }
  return offset + position * steps.back().stride;
}

}  // namespace pyops

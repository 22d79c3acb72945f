#include "common/crop/layout.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace pyops {

int64_t CropLayout::result_cells() const {
  int64_t cells = 1;
  for (const CropAxis& axis : axes) cells *= gradient ? axis.extent : axis.length;
  return cells;
}

uint64_t CropLayout::source_stride_bits() const {
  uint64_t bits = call.source_step;
  for (const CropAxis& axis : axes) {
    for (const int64_t stride : source_strides(axis)) bits |= stride;
  }
  return bits;
}

uint64_t CropLayout::window_stride_bits() const {
  uint64_t bits = call.window_step;
  for (const CropAxis& axis : axes) bits |= axis.window_stride;
  return bits;
}

Shape CropLayout::source_strides(const CropAxis& axis) const {
  if (axis.slot < 0) return {axis.source_stride};
  Shape strides;
  for (size_t row = 0; row < table.size(); row += call.table_width) {
    strides.push_back(table[row + 2 + 2 * axis.slot]);
  }
  return strides;
}

bool CropLayout::fills() const {
  return std::any_of(axes.begin(), axes.end(), [](const CropAxis& axis) { return axis.fills(); });
}

bool CropLayout::has_empty_source() const {
  for (const CropAxis& axis : axes) {
    if (axis.extent == 0) return true;
    for (size_t row = 0; axis.slot >= 0 && row < table.size(); row += call.table_width) {
      if (table[row + 1 + 2 * axis.slot] == 0) return true;
    }
  }
  return false;
}

void CropLayout::simplify() {
  // An axis of one cell has no stride, and goes outermost.
  const auto reach = [&](const CropAxis& axis) {
    const int64_t stride = std::abs(gradient ? axis.source_stride : axis.window_stride);
    return stride == 0 ? INT64_MAX : stride;
  };
  const auto merges = [&](const CropAxis& inner, const CropAxis& outer) {
    if (inner.column != -1 || outer.column != -1) return false;
    const auto steps = [&](int64_t far, int64_t near) {
      return steps_over(far, near, inner.length);
    };
    // The parts of a cell have one stride for all the sources of a list.
    const Shape far = source_strides(outer), near = source_strides(inner);
    for (size_t k = 0; k < std::max(far.size(), near.size()); ++k) {
      if (!steps(far[k % far.size()], near[k % near.size()])) return false;
    }
    return steps(outer.window_stride, inner.window_stride) &&
           steps(outer.constant_stride, inner.constant_stride) &&
           steps(outer.mean_stride, inner.mean_stride) && steps(outer.std_stride, inner.std_stride);
  };
  std::vector<CropAxis> sorted = std::move(axes);
  std::stable_sort(sorted.begin(), sorted.end(),
                   [&](const CropAxis& a, const CropAxis& b) { return reach(a) < reach(b); });
  axes.clear();
  for (const CropAxis& axis : sorted) {
    if (!axis.cropped() && axis.length == 1) continue;
    if (!axes.empty() && merges(axes.back(), axis)) {
      axes.back().extent = axes.back().length *= axis.length;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.emplace_back();
}

BoundCrop::BoundCrop(const CropLayout& layout, char* const* operands)
    : call(layout.call), table(layout.table) {
  call.windows = operands[layout.windows()];
  if (table.empty()) {
    call.source = operands[layout.source()];
    source_bits = reinterpret_cast<uintptr_t>(call.source);
  } else {
    for (int64_t k = 0; k < call.source_count; ++k) {
      int64_t& pointer = table[k * call.table_width];
      std::memcpy(&pointer, operands[layout.source()] + k * sizeof pointer, sizeof pointer);
      source_bits |= pointer;
    }
    call.table = table.data();
  }
  int k = layout.kStart;
  for (SampleArgument* argument : {&call.start, &call.samples, &call.flip, &call.constant,
                                   &call.mean, &call.std, &call.extent}) {
    const int size = k == layout.kConstant ? layout.constant_bytes : argument->dtype.size;
    if (layout.given[k] == CropLayout::Given::as_array) {
      argument->point_at(operands[k]);
    } else if (layout.given[k] == CropLayout::Given::by_value) {
      // It is repeated, so that it also fills a wider unit.
      for (size_t at = 0; at < sizeof argument->held; at += size) {
        std::memcpy(argument->held + at, operands[k], size);
      }
    }
    ++k;
  }
}

}  // namespace pyops

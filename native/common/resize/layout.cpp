#include "common/resize/layout.h"

#include <algorithm>
#include <cstdlib>

namespace pyops {

ResizeLayout::ResizeLayout(CropLayout own_crop, const ResizeRule& own_rule)
    : crop(std::move(own_crop)), rule(own_rule) {
  const auto reach = [&](const CropAxis& axis) {
    return std::abs(rule.gradient ? axis.window_stride : axis.source_stride);
  };
  // They come in the result's order, which stays if the input has none.
  std::vector<CropAxis> sorted = crop.axes;
  const auto is_spread = [&](const CropAxis& axis) { return reach(axis) != 0; };
  const bool has_order = std::all_of(sorted.begin(), sorted.end(), [&](const CropAxis& axis) {
    return !axis.cropped() || is_spread(axis) || call().result_cells(axis) == 1;
  });
  if (has_order) {
    std::stable_sort(sorted.begin(), std::stable_partition(sorted.begin(), sorted.end(), is_spread),
                     [&](const CropAxis& a, const CropAxis& b) { return reach(a) < reach(b); });
  }
  for (const CropAxis& axis : sorted) (axis.cropped() ? depths : planes).push_back(axis);
  const auto take = [](std::vector<CropAxis>& from, CropAxis& axis) {
    axis = from.front();
    from.erase(from.begin());
  };
  take(depths, x);
  if (!sorted.front().cropped()) take(planes, channels);
  if (!depths.empty()) {
    take(depths, y);
  } else if (!planes.empty() && !planes.front().has_own_values()) {
    take(planes, y);
  }
}

int64_t ResizeLayout::usual_taps(const CropAxis& axis, int64_t neighbours) const {
  if (!axis.cropped()) return std::min(neighbours, axis.length);
  ResizeCall whole{CropCall{}, rule};
  whole.has_extent = false;
  whole.start.dtype = dtype_of<float>();
  CropAxis largest = axis;
  largest.slot = -1;
  return std::max<int64_t>(1, whole.stretch(largest, 0).most_taps(neighbours));
}

bool ResizeLayout::has_even_values() const {
  return std::none_of(crop.axes.begin(), crop.axes.end(), [&](const CropAxis& axis) {
    return axis.cropped() ? axis.has_own_values() : axis.column == axis.kComplexParts;
  });
}

uint64_t ResizeLayout::input_stride_bits() const {
  return rule.gradient ? crop.window_stride_bits() : crop.source_stride_bits();
}

uint64_t ResizeLayout::result_stride_bits() const {
  return rule.gradient ? crop.source_stride_bits() : crop.window_stride_bits();
}

}  // namespace pyops

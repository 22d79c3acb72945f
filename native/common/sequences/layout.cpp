#include "common/sequences/layout.h"

#include <algorithm>
#include <cstdlib>

namespace pyops {
namespace {

bool continues_axis(const SequenceAxis& outer, const SequenceAxis& inner) {
  const auto follows = [&](int64_t SequenceAxis::* step) {
    return steps_over(outer.*step, inner.*step, inner.extent);
  };
  return !outer.is_time && !inner.is_time && outer.is_batch == inner.is_batch &&
         (outer.columns == inner.columns && (outer.columns == 0 || outer.weight != 0)) &&
         follows(&SequenceAxis::out_stride) && follows(&SequenceAxis::in_stride) &&
         follows(&SequenceAxis::fill_stride) && follows(&SequenceAxis::sample_step) &&
         follows(&SequenceAxis::weight);
}

}  // namespace

void SequenceLayout::set_axes(std::vector<SequenceAxis> given, int64_t element_size) {
  const auto reach = [&](const SequenceAxis& axis) {
    const bool leads =
        rule == SequenceRule::pack ? axis.is_time : has_starts(rule) && axis.is_batch;
    return leads ? INT64_MAX : std::abs(axis.out_stride);
  };
  std::stable_sort(given.begin(), given.end(),
                   [&](const auto& a, const auto& b) { return reach(a) < reach(b); });
  element = item = element_size;
  for (const SequenceAxis& axis : given) {
    if (axis.extent == 1) continue;
    if (axes.empty() && axis.is_plain() && axis.out_stride == item && axis.in_stride == item &&
        (!fill_is_array || axis.fill_stride == item)) {
      item *= axis.extent;
    } else if (!axes.empty() && continues_axis(axis, axes.back())) {
      axes.back().extent *= axis.extent;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.empty()) axes.push_back({1, item});

  // A flat array that has become one axis rolls as any axis does.
  const auto is_all = [&](const SequenceAxis& axis) {
    return axis.weight == 1 && axis.extent == options.flat_cells;
  };
  if (std::any_of(axes.begin(), axes.end(), is_all)) {
    options.flat_cells = 0;
  }
}

int64_t SequenceLayout::items() const {
  int64_t count = 1;
  for (const SequenceAxis& axis : axes) count *= axis.extent;
  return count;
}

bool SequenceLayout::out_dense() const {
  int64_t bytes = item;
  for (const SequenceAxis& axis : axes) {
    if (axis.out_stride != bytes) return false;
    bytes *= axis.extent;
  }
  return true;
}

bool SequenceLayout::is_rows() const {
  const bool is_line = axes[0].is_time || (axes[0].columns != 0 && options.flat_cells == 0);
  if (!is_line || axes.size() != 2) return is_line && axes.size() == 1;
  return axes[1].is_batch || (axes[1].is_plain() && !has_starts(rule));
}

int64_t SequenceLayout::shared_plane_bytes() const {
  const auto differs = [](const SequenceAxis& axis) {
    return axis.is_batch || axis.in_stride != axis.out_stride;
  };
  const bool is_planes = rule == SequenceRule::roll && axes.size() > 1 && axes.back().is_plain() &&
                         out_dense() && std::none_of(axes.begin(), axes.end(), differs);
  return is_planes ? axes.back().out_stride : 0;
}

int SequenceLayout::alignment(int limit) const {
  int64_t bits = item | options.sample_stride | options.time_stride;
  for (const SequenceAxis& axis : axes) bits |= axis.out_stride | axis.in_stride | axis.fill_stride;
  return alignment_of(bits, limit);
}

}  // namespace pyops

#include "common/pad_grad/layout.h"

#include <algorithm>
#include <cstdlib>

namespace pyops {

PadGradLayout::PadGradLayout(const RemapLayout& pad, DType real)
    : dtype(real), dx_offset(pad.in_offset), grad_offset(pad.out_offset) {
  std::vector<Axis> given = pad.axes;
  given.push_back({pad.item / real.size, real.size, real.size});
  const auto reach = [](const Axis& axis) {
    return axis.extent == 1 ? INT64_MAX : std::abs(axis.in_stride);
  };
  std::stable_sort(given.begin(), given.end(),
                   [&](const Axis& a, const Axis& b) { return reach(a) > reach(b); });
  for (Axis axis : given) {
    if (axis.mode == Mode::constant || !axis.padded()) {
      grad_offset += axis.before * axis.out_stride;
      axis = {axis.extent, axis.in_stride, axis.out_stride};
    }
    if (axis.length() == 1) continue;
    if (axis.extent == 1) axis.mode = Mode::edge;
    if (!axes.empty() && !axis.padded() && !axes.back().padded() &&
        steps_over(axes.back().in_stride, axis.in_stride, axis.extent) &&
        steps_over(axes.back().out_stride, axis.out_stride, axis.extent)) {
      axis.extent *= axes.back().extent;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  if (axes.empty()) axes.push_back({1, real.size, real.size});
}

int64_t PadGradLayout::count() const {
  int64_t cells = 1;
  for (const Axis& axis : axes) cells *= axis.extent;
  return cells;
}

bool PadGradLayout::has_dense_dx() const {
  int64_t bytes = dtype.size;
  for (auto axis = axes.rbegin(); axis != axes.rend(); bytes *= axis++->extent) {
    if (axis->extent > 1 && axis->in_stride != bytes) return false;
  }
  return true;
}

double PadGradLayout::plain_share() const {
  double share = 1;
  for (const Axis& axis : axes) {
    share *= static_cast<double>(FoldedAxis<int64_t>(axis).plain_count) / axis.extent;
  }
  return share;
}

int64_t PadGradLayout::grad_reach() const {
  int64_t bytes = dtype.size;
  for (const Axis& axis : axes) bytes += (axis.length() - 1) * axis.out_stride;
  return bytes;
}

}  // namespace pyops

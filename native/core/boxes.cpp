#include "core/boxes.h"

#include <algorithm>

namespace pyops {
namespace {

// Some cells of a pad, as an axis of their own.
struct Part {
  Axis axis;
  int64_t source;
  int64_t position;
};

// A pad that holds a whole copy of the interior is that copy, padded. Any other has few segments.
std::vector<Part> parts_of(const Axis& axis, int64_t begin, int64_t end) {
  std::vector<Part> parts;
  for (int64_t position = begin, count; position < end; position += count) {
    const Segment segment = axis.segment_at(position);
    count = std::min(segment.count, end - position);
    if (segment.step == 1 && count == axis.extent) {
      Axis whole = axis;
      whole.before = position - begin;
      whole.after = end - position - count;
      return {{whole, 0, begin}};
    }
    parts.push_back(
        {{count, segment.step * axis.in_stride, axis.out_stride}, segment.source, position});
  }
  return parts;
}

void keep_to_interior(RemapLayout& layout, Axis& axis) {
  layout.out_offset += axis.before * axis.out_stride;
  axis.before = axis.after = 0;
}

}  // namespace

std::vector<ConstantBox> constant_boxes(const RemapLayout& padded) {
  ConstantBox rest{0, 0, std::vector<int64_t>(padded.rank()), {}};
  for (const Axis& axis : padded.axes) rest.shape.push_back(axis.length());
  std::vector<ConstantBox> boxes;
  for (int k = padded.rank() - 1; k >= 0; --k) {
    const Axis& axis = padded.axes[k];
    if (!axis.fills()) continue;
    for (const int side : {0, 1}) {
      ConstantBox box{k, side, rest.start, rest.shape};
      box.start[k] = side == 0 ? 0 : axis.before + axis.extent;
      box.shape[k] = side == 0 ? axis.before : axis.after;
      if (std::count(box.shape.begin(), box.shape.end(), 0) == 0) boxes.push_back(box);
    }
    rest.start[k] = axis.before;
    rest.shape[k] = axis.extent;
  }
  return boxes;
}

RemapLayout box_remap(const RemapLayout& padded, const ConstantBox& box, const int64_t* strides) {
  RemapLayout layout{{}, padded.item, 0, padded.out_offset};
  for (int k = 0; k < padded.rank(); ++k) {
    const int64_t out_stride = padded.axes[k].out_stride;
    layout.out_offset += box.start[k] * out_stride;
    if (strides != nullptr) layout.in_offset += box.start[k] * strides[k];
    layout.axes.push_back(strides != nullptr ? Axis{box.shape[k], strides[k], out_stride}
                                             : Axis{0, 0, out_stride, box.shape[k]});
  }
  return layout;
}

RemapLayout interior_of(RemapLayout padded) {
  for (Axis& axis : padded.axes) keep_to_interior(padded, axis);
  return padded;
}

std::vector<RemapLayout> halo_remaps(const RemapLayout& padded) {
  RemapLayout rest = padded;
  rest.in_offset = padded.out_offset;
  for (Axis& axis : rest.axes) {
    axis.in_stride = axis.out_stride;
    rest.in_offset += axis.before * axis.out_stride;
    if (axis.mode == Mode::constant) keep_to_interior(rest, axis);
    if (axis.extent == 1) axis.mode = Mode::edge;
  }
  // Outer axes go first, and so take the corners in their long runs.
  std::stable_sort(rest.axes.begin(), rest.axes.end(), [](const Axis& a, const Axis& b) {
    return std::abs(a.out_stride) > std::abs(b.out_stride);
  });
  std::vector<RemapLayout> remaps;
  for (int k = 0; k < rest.rank(); ++k) {
    Axis& axis = rest.axes[k];
    for (const int64_t begin : {int64_t{0}, axis.before + axis.extent}) {
      for (const Part& part : parts_of(axis, begin, begin == 0 ? axis.before : axis.length())) {
        RemapLayout& remap = remaps.emplace_back(rest);
        remap.axes[k] = part.axis;
        remap.in_offset += part.source * axis.in_stride;
        remap.out_offset += part.position * axis.out_stride;
      }
    }
    keep_to_interior(rest, axis);
  }
  return remaps;
}

}  // namespace pyops

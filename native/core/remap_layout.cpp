#include "core/remap_layout.h"

#include <algorithm>
#include <utility>

#include "core/arithmetic.h"
#include "core/status.h"

namespace pyops {
namespace {

// Whether splitting each cell into several, or joining several into one, only scales the pads.
// It does not where the pad repeats or mirrors whole cells.
bool pads_scale(const Axis& axis) { return axis.mode == Mode::constant || axis.mode == Mode::wrap; }

bool can_merge(const Axis& outer, const Axis& inner) {
  if (!steps_over(outer.out_stride, inner.out_stride, inner.length())) return false;
  if (outer.extent == 0) return true;
  return !inner.padded() && pads_scale(outer) &&
         (outer.extent == 1 || steps_over(outer.in_stride, inner.in_stride, inner.extent));
}

void merge_neighbours(std::vector<Axis>& axes) {
  auto merged_end = axes.rbegin();
  for (auto outer = axes.rbegin(); outer != axes.rend(); ++outer) {
    if (outer->length() == 1) continue;
    if (merged_end == axes.rbegin() || !can_merge(*outer, merged_end[-1])) {
      *merged_end++ = *outer;
      continue;
    }
    Axis& inner = merged_end[-1];
    const int64_t scale = inner.length();
    inner.extent = outer->extent * scale;
    inner.before = outer->before * scale;
    inner.after = outer->after * scale;
    inner.mode = outer->mode;
  }
  axes.erase(axes.begin(), merged_end.base());
}

// Gives each axis the simplest description of the same cells.
void normalise(RemapLayout& layout) {
  const bool no_source = std::any_of(layout.axes.begin(), layout.axes.end(),
                                     [](const Axis& axis) { return axis.extent == 0; });
  for (Axis& axis : layout.axes) {
    if (no_source) {
      axis = {0, 0, axis.out_stride, axis.length(), 0, Mode::constant};
    } else if (axis.extent == 1 && !axis.fills()) {
      axis = {axis.length(), 0, axis.out_stride, 0, 0, Mode::constant};
    } else if (axis.extent == 1) {
      axis.in_stride = 0;
    } else if (!axis.padded()) {
      axis.mode = Mode::constant;
    }
    // Every mode treats both ends alike, so an axis can be walked from its other end.
    if (axis.out_stride < 0 && axis.length() > 1) {
      layout.out_offset += (axis.length() - 1) * axis.out_stride;
      layout.in_offset += (axis.extent - 1) * axis.in_stride;
      axis.out_stride = -axis.out_stride;
      axis.in_stride = -axis.in_stride;
      std::swap(axis.before, axis.after);
    }
  }
}

void require_separate_cells(const RemapLayout& layout) {
  int64_t reach = layout.item;
  for (auto axis = layout.axes.rbegin(); axis != layout.axes.rend(); ++axis) {
    if (axis->length() == 1) continue;
    if (axis->out_stride < reach) {
      fail(Status::value, "out may overlap itself: a stride of ", axis->out_stride,
           " bytes steps over a block of ", reach);
    }
    reach += (axis->length() - 1) * axis->out_stride;
  }
}

}  // namespace

int64_t RemapLayout::out_items(int first) const {
  int64_t count = 1;
  for (int k = first; k < rank(); ++k) count *= axes[k].length();
  return count;
}

bool RemapLayout::out_dense(int first) const {
  int64_t bytes = item;
  for (int k = rank() - 1; k >= first; --k) {
    if (axes[k].out_stride != bytes) return false;
    bytes *= axes[k].length();
  }
  return true;
}

Span RemapLayout::source_span(int first) const {
  Span span{0, item};
  for (int k = first; k < rank(); ++k) {
    span.extend(axes[k].extent, axes[k].in_stride, "the input's span");
  }
  return span;
}

bool RemapLayout::fills() const {
  return std::any_of(axes.begin(), axes.end(), [](const Axis& axis) { return axis.fills(); });
}

RemapLayout simplify(RemapLayout layout) {
  normalise(layout);
  const auto outer = [](const Axis& a, const Axis& b) { return a.out_stride > b.out_stride; };
  if (!std::is_sorted(layout.axes.begin(), layout.axes.end(), outer)) {
    std::stable_sort(layout.axes.begin(), layout.axes.end(), outer);  // which allocates
  }
  require_separate_cells(layout);
  const bool no_source = layout.source_span().empty();
  merge_neighbours(layout.axes);
  // A result of one cell that is all fill still needs an axis to say so.
  if (no_source && layout.axes.empty()) layout.axes.push_back({0, 0, layout.item, 1, 0});
  return layout;
}

RemapLayout in_units(RemapLayout layout, int limit) {
  const bool no_source = layout.source_span().empty();
  layout.axes.push_back(no_source ? Axis{0, 1, 1, layout.item, 0} : Axis{layout.item, 1, 1});
  layout.item = 1;
  merge_neighbours(layout.axes);
  if (layout.axes.empty()) {
    if (no_source) layout.axes.push_back({0, 1, 1, 1, 0});
    return layout;
  }

  Axis& bytes = layout.axes.back();
  const bool contiguous = bytes.out_stride == 1 && (bytes.in_stride == 1 || no_source);
  if (!contiguous || !pads_scale(bytes)) return layout;
  int64_t bits = bytes.extent | bytes.before | bytes.after;
  for (int k = 0; k + 1 < layout.rank(); ++k) {
    bits |= layout.axes[k].in_stride | layout.axes[k].out_stride;
  }
  const int unit = alignment_of(bits, limit);
  bytes = {bytes.extent / unit, unit, unit, bytes.before / unit, bytes.after / unit, bytes.mode};
  layout.item = unit;
  return simplify(std::move(layout));
}

std::vector<ByteSource> byte_sources(const RemapLayout& layout, int first) {
  std::vector<ByteSource> block;
  for (int64_t byte = 0; byte < layout.item; ++byte) block.push_back({byte, false});
  for (int k = layout.rank() - 1; k >= first; --k) {
    const Axis& axis = layout.axes[k];
    std::vector<ByteSource> larger;
    larger.reserve(block.size() * axis.length());
    for (int64_t position = 0; position < axis.length(); ++position) {
      const Segment cell = axis.segment_at(position);
      for (const ByteSource& byte : block) {
        larger.push_back({byte.offset + cell.source * axis.in_stride, byte.fill || cell.fill});
      }
    }
    block = std::move(larger);
  }
  return block;
}

}  // namespace pyops

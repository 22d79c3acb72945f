#include "cpu/unpad.h"

#include <algorithm>

#include "cpu/pool.h"

namespace pyops::cpu {
namespace {

// Whether so many cells have several sources, in rows so short, that rows cost more than cells.
bool is_mostly_border(const UnpadLayout& layout) {
  return layout.plain_share() <= kMostPlainShare && layout.axes.back().extent <= kChunkCells;
}

std::optional<UnpadLines> as_lines(const UnpadLayout& layout) {
  const int64_t size = layout.dtype.size;
  if (!layout.has_dense_dx()) return {};
  const Axis& last = layout.axes.back();
  const bool has_cells = layout.axes.size() > 1 && !last.padded();
  const int64_t cell = has_cells ? last.extent : 1;
  const auto line = layout.axes.end() - 1 - has_cells;
  if (last.out_stride != size || line->out_stride != cell * size ||
      line->length() > kMostLineCells / cell) {
    return {};
  }
  UnpadLines lines{layout.dtype, {}, {}, {}, line->extent * cell};
  for (auto axis = layout.axes.begin(); axis != line; ++axis) {
    lines.outer.emplace_back(*axis);
    lines.strides.push_back(axis->out_stride);
  }
  // Plain rows with padded ends are quicker in batches.
  const auto is_padded = [](const Axis& axis) { return axis.padded(); };
  if (lines.outer.empty() || (!has_cells && std::none_of(layout.axes.begin(), line, is_padded)))
    return {};
  for (int64_t position = 0; position < line->length(); ++position) {
    const int64_t first = line->segment_at(position).source * cell;
    for (int64_t part = 0; part < cell; ++part) lines.targets.push_back(first + part);
  }
  return lines;
}

}  // namespace

Unpad::Unpad(const UnpadLayout& layout) : layout_(layout) {
  if (is_mostly_border(layout)) lines_ = as_lines(layout);
}

void Unpad::run(char* dx, const char* grad) const {
  dx += layout_.dx_offset;
  grad += layout_.grad_offset;
  int64_t bytes = layout_.dtype.size;
  for (const Axis& axis : layout_.axes) bytes *= axis.length();
  if (lines_) {
    const auto kernel = PYOPS_ACTIVE_KERNEL(unpad_lines);
    return parallel_for_with<double>(layout_.count() / lines_->width, bytes,
                                     lines_->targets.size() + lines_->width,
                                     [&](int64_t begin, int64_t end, double* buffer) {
                                       kernel(*lines_, dx, grad, buffer, begin, end);
                                     });
  }
  const auto kernel = PYOPS_ACTIVE_KERNEL(unpad_cells);
  parallel_for(layout_.count(), bytes,
               [&](int64_t begin, int64_t end) { kernel(layout_, dx, grad, begin, end); });
}

}  // namespace pyops::cpu

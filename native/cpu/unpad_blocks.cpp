#include "cpu/unpad_blocks.h"

#include <algorithm>
#include <numeric>

#include "cpu/tuning.h"

namespace pyops::cpu {
namespace {

std::vector<UnpadBlocks::Addition> additions_of(const Axis& axis, int32_t inner) {
  std::vector<UnpadBlocks::Addition> additions;
  for (int64_t position = 0, count; position < axis.length(); position += count) {
    const Segment segment = axis.segment_at(position);
    count =
        std::min(segment.count, (position < axis.before ? axis.before : axis.length()) - position);
    if (position == axis.before) continue;
    additions.push_back({static_cast<int32_t>((axis.before + segment.source) * inner),
                         static_cast<int32_t>(position * inner), static_cast<int32_t>(count),
                         segment.step});
  }
  return additions;
}

Walk walk_of_gradient(const UnpadLayout& layout) {
  ArrayLayout array;
  for (const Axis& axis : layout.axes) {
    array.shape.push_back(axis.length());
    array.strides.push_back(axis.out_stride);
  }
  AxisList order(array.rank());
  std::iota(order.begin(), order.end(), 0);
  return {array, order};
}

}  // namespace

std::optional<UnpadBlocks> UnpadBlocks::of(const UnpadLayout& layout) {
  const std::vector<Axis>& axes = layout.axes;
  const int64_t size = layout.dtype.sum_size();
  UnpadBlocks blocks;
  // A block begins with a padded axis.
  auto first = axes.end();
  int64_t cells = 1;
  for (auto axis = axes.end(); axis != axes.begin();) {
    --axis;
    if (axis->length() > kUnpadBlockBytes / size / cells) break;
    cells *= axis->length();
    if (axis->padded()) first = axis, blocks.padded_cells = cells;
  }
  if (first == axes.end() || !layout.has_dense_dx()) return {};

  double chain = 1;  // the additions that lead to a sum
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    chain = axis < first ? chain * axis->most_terms() : chain + axis->most_terms();
    if (axis < first) blocks.outer.emplace_back(*axis);
  }
  if (size == sizeof(float) && chain > kMostSingleTerms) return {};
  if (blocks.outer.empty()) blocks.outer.emplace_back();
  blocks.dtype = layout.dtype;
  blocks.grad = walk_of_gradient(layout);
  blocks.batch =
      std::min(divide_up(kLineBatchBytes, blocks.padded_cells * size), blocks.outer.back().extent);

  std::vector<int32_t> slabs(blocks.batch);
  int32_t inner = blocks.padded_cells;
  for (size_t k = 0; k < slabs.size(); ++k) slabs[k] = k * inner;
  for (auto axis = first;; ++axis) {
    inner /= axis->length();
    if (axis->padded()) {
      blocks.folds.push_back({inner, additions_of(*axis, inner), slabs,
                              static_cast<int32_t>(slabs.size() / blocks.batch)});
    }
    if (std::none_of(axis + 1, axes.end(), [](const Axis& later) { return later.padded(); })) {
      blocks.row_first = axis->before * inner;
      blocks.row_cells = axis->extent * inner;
      return blocks;
    }
    std::vector<int32_t> finer;
    finer.reserve(slabs.size() * axis->extent);
    for (const int32_t slab : slabs) {
      for (int64_t k = 0; k < axis->extent; ++k) finer.push_back(slab + (axis->before + k) * inner);
    }
    slabs.swap(finer);
  }
}

}  // namespace pyops::cpu

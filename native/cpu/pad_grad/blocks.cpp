#include "cpu/pad_grad/blocks.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "cpu/pad_grad/tuning.h"

namespace pyops::cpu {
namespace {

// Gives each segment of an axis's pads to the fold's additions, or cell by cell to its sums.
void add_segments(PadGradBlocks::Fold& fold, const Axis& axis, int64_t size) {
  const int32_t inner = fold.inner;
  std::unordered_map<int32_t, size_t> latest;  // of each cell's sums
  const auto add_term = [&](int32_t to, int32_t from) {
    const auto [found, is_new] = latest.try_emplace(to);
    if (is_new || fold.sums[found->second].count == PadGradBlocks::Sum::kMostTerms) {
      found->second = fold.sums.size();
      fold.sums.push_back({to, 0, {}});
    }
    PadGradBlocks::Sum& sum = fold.sums[found->second];
    sum.from[sum.count++] = from;
  };
  for (int32_t position = 0, count; position < axis.length(); position += count) {
    const Segment segment = axis.segment_at(position);
    count =
        std::min(segment.count, (position < axis.before ? axis.before : axis.length()) - position);
    if (position == axis.before) continue;
    const int32_t to = (axis.before + segment.source) * inner, from = position * inner;
    const int64_t at_once = segment.step == 1 ? count * inner : inner == 1 ? count / 2 : inner;
    if (at_once * size >= PadGradBlocks::kLeastAddedBytes) {
      fold.additions.push_back({to, from, count, segment.step});
      continue;
    }
    for (int32_t k = 0; k < count * inner; ++k)
      add_term(to + k / inner * segment.step * inner + k % inner, from + k);
  }
}

Walk walk_of_gradient(const PadGradLayout& layout) {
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

std::optional<PadGradBlocks> PadGradBlocks::of(const PadGradLayout& layout) {
  const std::vector<Axis>& axes = layout.axes;
  const int64_t size = layout.dtype.sum_size();
  PadGradBlocks blocks;
  // A block begins with a padded axis.
  auto first = axes.end();
  int64_t cells = 1;
  for (auto axis = axes.end(); axis != axes.begin();) {
    --axis;
    if (axis->length() > kPadGradBlockBytes / size / cells) break;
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
      blocks.folds.push_back(
          {inner, {}, {}, slabs, static_cast<int32_t>(slabs.size() / blocks.batch)});
      add_segments(blocks.folds.back(), *axis, size);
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

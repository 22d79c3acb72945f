#include "cpu/unpad.h"

#include "cpu/pool.h"

namespace pyops::cpu {

Unpad::Unpad(const UnpadLayout& layout) : layout_(layout) {
  double growth = 1;
  for (const Axis& axis : layout.axes) growth *= static_cast<double>(axis.length()) / axis.extent;
  if (layout.plain_share() <= kMostPlainShare || growth >= kLeastFoldedGrowth ||
      layout.axes.back().extent < kLeastUnpadRowCells) {
    blocks_ = UnpadBlocks::of(layout);
  }
}

void Unpad::run(char* dx, const char* grad) const {
  dx += layout_.dx_offset;
  grad += layout_.grad_offset;
  int64_t bytes = layout_.dtype.size;
  for (const Axis& axis : layout_.axes) bytes *= axis.length();
  if (blocks_) {
    const auto kernel = PYOPS_ACTIVE_KERNEL(unpad_blocks);
    return parallel_for_with<char>(layout_.count() / blocks_->cells(), bytes,
                                   2 * blocks_->buffer_cells() * layout_.dtype.sum_size(),
                                   [&](int64_t begin, int64_t end, char* buffers) {
                                     kernel(*blocks_, dx, grad, buffers, begin, end);
                                   });
  }
  const auto kernel = PYOPS_ACTIVE_KERNEL(unpad_cells);
  parallel_for(layout_.count(), bytes,
               [&](int64_t begin, int64_t end) { kernel(layout_, dx, grad, begin, end); });
}

}  // namespace pyops::cpu

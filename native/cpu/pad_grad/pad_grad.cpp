#include "cpu/pad_grad/pad_grad.h"

#include "cpu/pad_grad/tuning.h"
#include "cpu/runtime/pool.h"

namespace pyops::cpu {

PadGrad::PadGrad(const PadGradLayout& layout) : layout_(layout) {
  double growth = 1;
  for (const Axis& axis : layout.axes) growth *= static_cast<double>(axis.length()) / axis.extent;
  if (layout.plain_share() <= kMostPlainShare || growth >= kLeastFoldedGrowth ||
      layout.axes.back().extent < kLeastPadGradRowCells) {
    blocks_ = PadGradBlocks::of(layout);
  }
}

void PadGrad::run(char* dx, const char* grad) const {
  dx += layout_.dx_offset;
  grad += layout_.grad_offset;
  int64_t bytes = layout_.dtype.size;
  for (const Axis& axis : layout_.axes) bytes *= axis.length();
  if (blocks_) {
    const auto kernel = PYOPS_ACTIVE_KERNEL(pad_grad_blocks);
    return parallel_for_with<char>(layout_.count() / blocks_->cells(), bytes,
                                   2 * blocks_->buffer_cells() * layout_.dtype.sum_size(),
                                   [&](int64_t begin, int64_t end, char* buffers) {
                                     kernel(*blocks_, dx, grad, buffers, begin, end);
                                   });
  }
  const auto kernel = PYOPS_ACTIVE_KERNEL(pad_grad_cells);
  parallel_for(layout_.count(), bytes,
               [&](int64_t begin, int64_t end) { kernel(layout_, dx, grad, begin, end); });
}

}  // namespace pyops::cpu

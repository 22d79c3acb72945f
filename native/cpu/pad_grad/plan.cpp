#include "cpu/pad_grad/plan.h"

#include "cpu/pad_grad/blocks.h"
#include "cpu/pad_grad/rows.h"
#include "cpu/pad_grad/tuning.h"
#include "cpu/runtime/pool.h"

namespace pyops::cpu {
namespace {

const KernelName kRows{Device::cpu, "pad_grad.rows"};
const KernelName kBlocks{Device::cpu, "pad_grad.blocks"};

class PadGrad final : public Kernel {
 public:
  explicit PadGrad(const PadGradLayout& layout) : layout_(layout) {
    double growth = 1;
    for (const Axis& axis : layout.axes) growth *= static_cast<double>(axis.length()) / axis.extent;
    if (layout.plain_share() <= kMostPlainShare || growth >= kLeastFoldedGrowth ||
        layout.axes.back().extent < kLeastPadGradRowCells) {
      blocks_ = PadGradBlocks::of(layout);
    }
    (blocks_ ? kBlocks : kRows).choose();
  }

  void run(char* const* operands, const Context&) const override {
    char* const dx = operands[0] + layout_.dx_offset;
    const char* const grad = operands[1] + layout_.grad_offset;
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

 private:
  PadGradLayout layout_;
  std::optional<PadGradBlocks> blocks_;
};

}  // namespace

KernelPointer plan_pad_grad(const PadGradLayout& layout) {
  return std::make_unique<PadGrad>(layout);
}

}  // namespace pyops::cpu

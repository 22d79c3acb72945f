#include "ops/move.h"

#include <algorithm>

#include "core/boxes.h"
#include "cpu/remap/plan.h"
#include "cpu/transpose/plan.h"
#include "cuda/remap/plan.h"
#include "cuda/transpose/plan.h"
#include "ops/back_ends.h"

namespace pyops {
namespace {

// Tiles pay from these sizes on. Around them, pads take launches of their own.
constexpr int64_t kLeastTiledBytes = 2 << 10;
constexpr int64_t kLeastPaddedTiledBytes = 1 << 20;

KernelPointer remap_kernel(RemapLayout simplified) {
  return on_both(std::move(simplified), cpu::plan_remap,
                 [](const auto& layout) { return cuda::plan_remap(layout); });
}

KernelPointer tile_kernel(CopyLayout copy) {
  return on_both(std::move(copy), cpu::plan_copy,
                 [](const auto& layout) { return cuda::plan_copy(layout); });
}

// Copies the interior in tiles, and then makes the pads from it.
class TiledRemap final : public Kernel {
 public:
  TiledRemap(const RemapLayout& layout, CopyLayout interior) {
    interior.in_offset += layout.in_offset;
    interior.out_offset += interior_of(layout).out_offset;
    interior_ = tile_kernel(std::move(interior));
    for (const RemapLayout& part : halo_remaps(layout))
      pads_.push_back(remap_kernel(simplify(part)));
    for (const ConstantBox& box : constant_boxes(layout)) {
      pads_.push_back(remap_kernel(simplify(box_remap(layout, box, nullptr))));
    }
  }

  void run(char* const* operands, const Context& context) const override {
    interior_->run(operands, context);
    char* const in_place[] = {operands[0], operands[0], operands[2]};
    for (const KernelPointer& pad : pads_) pad->run(in_place, context);
  }

 private:
  KernelPointer interior_;
  std::vector<KernelPointer> pads_;
};

KernelPointer move_kernel(RemapLayout given) {
  RemapLayout layout = simplify(std::move(given));
  int64_t bytes = layout.item;
  bool is_padded = false;
  for (const Axis& axis : layout.axes) bytes *= axis.extent, is_padded |= axis.padded();
  if (bytes >= (is_padded ? kLeastPaddedTiledBytes : kLeastTiledBytes) && layout.rank() > 1 &&
      layout.item < kLongBlockBytes) {
    std::vector<CopyAxis> axes;
    for (const Axis& axis : layout.axes)
      axes.push_back({axis.extent, axis.in_stride, axis.out_stride});
    const DType item{Kind::opaque, false, static_cast<int32_t>(layout.item)};
    CopyLayout interior(item, item, std::move(axes));
    if (interior.disagrees()) return std::make_unique<TiledRemap>(layout, std::move(interior));
  }
  return remap_kernel(std::move(layout));
}

}  // namespace

Move::Move(RemapLayout layout) : kernel_(move_kernel(std::move(layout))) {}

Move::Move(const ArrayLayout& to, const ArrayLayout& from) {
  if (to.dtype != from.dtype) {
    kernel_ = tile_kernel(CopyLayout(to, from));
    return;
  }
  RemapLayout layout{{}, to.dtype.size};
  for (int k = 0; k < to.rank(); ++k) {
    layout.axes.push_back({to.shape[k], from.strides[k], to.strides[k]});
  }
  kernel_ = move_kernel(std::move(layout));
}

}  // namespace pyops

#include "cpu/transpose/plan.h"

#include "cpu/transpose/transpose.h"

namespace pyops::cpu {
namespace {

const KernelName kCells{Device::cpu, "transpose.cells"};
const KernelName kSquares{Device::cpu, "transpose.squares"};
const KernelName kPixels{Device::cpu, "transpose.pixels"};
const KernelName kCasts{Device::cpu, "transpose.casts"};

const KernelName& name_of(const Transpose& transpose) {
  const Block& block = transpose.block;
  if (!transpose.rearranges) return kCasts;
  return block.vectors == 0 ? kCells : block.splits == block.joins ? kSquares : kPixels;
}

}  // namespace

KernelPointer plan_copy(const CopyLayout& layout) {
  Transpose planned(layout);
  const KernelName& name = name_of(planned);
  return named_kernel(name, [tiles = std::move(planned)](char* const* operands, const Context&) {
    tiles.copy(operands[1], operands[0]);
  });
}

}  // namespace pyops::cpu

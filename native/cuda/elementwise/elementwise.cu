// Chooses the kernel for an elementwise functor, and its arguments.

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "common/elementwise/functors.h"
#include "cuda/elementwise/kernels.cuh"
#include "cuda/elementwise/plan.h"
#include "cuda/elementwise/tuning.h"
#include "cuda/runtime/runtime.h"

namespace pyops::cuda {
namespace {

const KernelName kPacksName{Device::cuda, "elementwise.packs"};
const KernelName kGatheredName{Device::cuda, "elementwise.gathered"};
const KernelName kCellsName{Device::cuda, "elementwise.cells"};

using Axes = std::vector<ElementwiseLayout::SharedAxis>;

// Counts and byte offsets below this leave a block room to run past the end.
constexpr int64_t kPieceLimit = INT32_MAX - (1 << 20);

struct Kernels {
  int pack_cells;
  bool has_second;
  void (*packs)(ElementwiseArgs<kPackAxes>);
  void (*cells)(ElementwiseArgs<kCellAxes>);
  void (*gathered)(ElementwiseArgs<kPackAxes>) = nullptr;
};

template <class Functor>
Kernels kernels_of(Tag<Functor>) {
  Kernels kernels{Map<Functor>::V, kHasSecond<Functor>, elementwise_packs<Functor>,
                  elementwise_cells<Functor>};
  if constexpr (Map<Functor>::V >= kLeastGatheredCells)
    kernels.gathered = elementwise_gathered<Functor>;
  return kernels;
}

// Both sides of where's gradient, from one reading of it.
template <class T>
struct Split {
  using Stored = T(uint8_t, T);

  PYOPS_INLINE T operator()(uint8_t condition, T grad) const { return condition != 0 ? grad : T{}; }
  static PYOPS_INLINE T second(uint8_t condition, T grad) { return condition != 0 ? T{} : grad; }
};

// A layout, or a part of one, in the 32 bits that the kernels count in.
class Piece {
 public:
  Piece(const ElementwiseLayout& layout, const Axes& axes, const Kernels& kernels)
      : kernels_(kernels), operands_(layout.operands.size()) {
    const int V = kernels.pack_cells;
    const int64_t row = axes[0].extent;
    cells_.rank = axes.size();
    cells_.count = 1;
    for (int a = 0; a < cells_.rank; ++a) {
      cells_.count *= axes[a].extent;
      cells_.axes[a].extent = Divider<uint32_t>(axes[a].extent);
      std::copy_n(axes[a].strides.begin(), kElementwiseOperands, cells_.axes[a].strides);
    }
    in_packs_ =
        cells_.rank <= kPackAxes && (cells_.rank == 1 || row % V == 0 || row >= kPacksPerRow * V);
    const int64_t plane = row * (cells_.rank > 1 ? axes[1].extent : 1);
    gathers_ = kernels.gathered != nullptr && cells_.rank <= kPackAxes && plane >= V;
    bool is_dense[kElementwiseOperands];
    for (int k = 0; k < operands_; ++k) {
      const int size = sizes_[k] = layout.operands[k].size;
      Span span{0, size};
      int64_t dense_stride = size;
      bool dense = true;
      int64_t outer_strides = 0;
      for (const ElementwiseLayout::SharedAxis& axis : axes) {
        span.extend(axis.extent, axis.strides[k], "an array's span");
        dense &= axis.strides[k] == dense_stride;
        dense_stride *= axis.extent;
        if (&axis != &axes[0]) outer_strides |= axis.strides[k];
      }
      const bool rows_align = row % V == 0 && outer_strides % (size * V) == 0;
      auto& operand = cells_.operands[k];
      operand.origin = -span.low;
      operand.shiftable = std::max<int64_t>(span.size() - size * V - 5, 0);
      operand.fetch = layout.operands[k].by_value ? Fetch::value
                      : axes[0].strides[k] == 0   ? Fetch::repeated
                      : dense || rows_align       ? Fetch::aligned
                                                  : Fetch::shifted;
      in_packs_ &= is_result(k) ? operand.fetch == Fetch::aligned && axes[0].strides[k] == size
                                : axes[0].strides[k] == size || axes[0].strides[k] == 0;
      // Packs near either end of a shifted operand go a cell at a time.
      in_packs_ &= operand.fetch != Fetch::shifted || V >= kLeastGatheredCells ||
                   span.size() >= kLeastShiftedBytes;
      is_dense[k] = dense;
      gathers_ &= dense || !is_result(k);
    }
    gathers_ &= !in_packs_;
    for (int k = 0; gathers_ && k < operands_; ++k) {
      Fetch& fetch = cells_.operands[k].fetch;
      if (fetch != Fetch::value && !is_dense[k]) fetch = Fetch::gathered;
    }
    packs_.plane = Divider<uint32_t>(plane);
    for (int64_t bit = 0; bit < V; bit += row) packs_.row_starts |= 1u << bit;
    packs_.count = cells_.count;
    packs_.rank = cells_.rank;
    for (int a = 0; a < std::min(cells_.rank, kPackAxes); ++a) {
      packs_.axes[a].extent = cells_.axes[a].extent;
      std::copy_n(cells_.axes[a].strides, kElementwiseOperands, packs_.axes[a].strides);
    }
  }

  const KernelName& name() const {
    return in_packs_ ? kPacksName : gathers_ ? kGatheredName : kCellsName;
  }

  void run(char* const* operands, void* stream) const {
    if (in_packs_ || gathers_) {
      const int V = kernels_.pack_cells;
      ElementwiseArgs<kPackAxes> args = with_pointers(packs_, operands);
      args.head = misalignment(operands[0], sizes_[0] * V) / sizes_[0];
      bool results_in_step = true;
      for (int k = 1; k < operands_; ++k) {
        if (misalignment(operands[k], sizes_[k] * V) == args.head * sizes_[k]) continue;
        if (args.operands[k].fetch == Fetch::aligned) args.operands[k].fetch = Fetch::shifted;
        results_in_step &= !is_result(k);
      }
      const int block_cells = kBlockThreads * (gathers_ ? 1 : kVectorsPerThread) * V;
      if (results_in_step) {
        return launch(gathers_ ? kernels_.gathered : kernels_.packs,
                      {divide_up(args.count + args.head, block_cells), kBlockThreads}, stream,
                      args);
      }
    }
    const int64_t blocks = divide_up(cells_.count, kBlockThreads * kUnitsPerThread);
    launch(kernels_.cells, {blocks, kBlockThreads}, stream, with_pointers(cells_, operands));
  }

 private:
  bool is_result(int k) const { return k == 0 || (kernels_.has_second && k + 1 == operands_); }

  template <class Args>
  Args with_pointers(Args args, char* const* operands) const {
    for (int k = 0; k < operands_; ++k) {
      const auto& planned = cells_.operands[k];
      const bool by_value = planned.fetch == Fetch::value;
      args.operands[k] = {by_value ? repeated_value(operands[k], sizes_[k]) : uint4{},
                          operands[k] - planned.origin, planned.origin, planned.shiftable,
                          planned.fetch};
    }
    return args;
  }

  Kernels kernels_;
  int operands_;
  int sizes_[kElementwiseOperands];
  bool in_packs_;
  bool gathers_;
  ElementwiseArgs<kPackAxes> packs_{};
  ElementwiseArgs<kCellAxes> cells_{};
};

// The axis to halve so that 32 bits suffice, or -1 if they already do. The result's cells are
// separate, so its span bounds the count too.
int axis_to_halve(const Axes& axes) {
  for (int k = 0; k < kElementwiseOperands; ++k) {
    const auto reach = [&](int a) { return (axes[a].extent - 1) * std::abs(axes[a].strides[k]); };
    int64_t span = 0;
    int longest = 0;
    for (size_t a = 0; a < axes.size(); ++a) {
      span += reach(a);
      if (reach(a) > reach(longest)) longest = a;
    }
    if (span >= kPieceLimit) return longest;
  }
  return -1;
}

class ElementwiseLauncher final : public Kernel {
 public:
  ElementwiseLauncher(const ElementwiseLayout& layout, const Kernels& kernels)
      : layout_(layout), kernels_(kernels) {
    if (axis_to_halve(layout.axes) < 0) whole_.emplace(layout, layout.axes, kernels);
    Axes axes = layout_.axes;
    for (int a; (a = axis_to_halve(axes)) >= 0;) axes[a].extent /= 2;
    Piece(layout_, axes, kernels_).name().choose();
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    whole_ ? whole_->run(operands, context.stream)
           : run_in_pieces(layout_.axes, operands, context.stream);
  }

 private:
  void run_in_pieces(const Axes& axes, char* const* operands, void* stream) const {
    const int a = axis_to_halve(axes);
    if (a < 0) return Piece(layout_, axes, kernels_).run(operands, stream);
    const int64_t middle = axes[a].extent / 2;
    for (const auto& [start, extent] :
         {std::pair{int64_t{0}, middle}, {middle, axes[a].extent - middle}}) {
      Axes half = axes;
      half[a].extent = extent;
      if (extent == 1 && half.size() > 1) half.erase(half.begin() + a);
      char* moved[kElementwiseOperands];
      for (size_t k = 0; k < layout_.operands.size(); ++k)
        moved[k] = operands[k] + start * axes[a].strides[k];
      run_in_pieces(half, moved, stream);
    }
  }

  ElementwiseLayout layout_;
  Kernels kernels_;
  std::optional<Piece> whole_;
};

}  // namespace

KernelPointer plan_elementwise(int instance, const ElementwiseLayout& layout) {
  static const auto kernels = kFunctors.table([](auto tag) { return kernels_of(tag); });
  return std::make_unique<ElementwiseLauncher>(layout, kernels[instance]);
}

KernelPointer plan_split(const ElementwiseLayout& layout) {
  static const auto kernels = kInstances<Split, uint16_t, uint32_t, uint64_t, Bytes16>.table(
      [](auto tag) { return kernels_of(tag); });
  return std::make_unique<ElementwiseLauncher>(layout,
                                               kernels[__builtin_ctz(layout.operands[0].size) - 1]);
}

}  // namespace pyops::cuda

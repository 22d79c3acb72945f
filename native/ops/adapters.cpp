#include "ops/adapters.h"

#include <algorithm>
#include <utility>

#include "core/copy_layout.h"
#include "ops/move.h"
#include "ops/pieces.h"
#include "ops/scratch.h"

namespace pyops {
namespace {

constexpr int64_t kScratchAlignment = 256;

// A smaller call is over before a GPU has launched a second kernel, and a smaller operand stays in
// the nearest cache.
constexpr int64_t kLeastReorderedCall = 1 << 18;
constexpr int64_t kLeastReorderedOperand = 1 << 12;

// An input with more cells than this for each of the result's is only read here and there.
constexpr int64_t kMostCellsPerResult = 4;

// Without its broadcast axes, which a copy need not repeat.
ArrayLayout distinct_cells(ArrayLayout layout) {
  for (int k = 0; k < layout.rank(); ++k) {
    if (layout.strides[k] == 0) layout.shape[k] = std::min<int64_t>(layout.shape[k], 1);
  }
  return layout;
}

// As ArrayLayout::packed, but in an order of the last axes of a larger array.
ArrayLayout packed_in(const AxisList& order, ArrayLayout layout, DType dtype) {
  const int missing = order.size() - layout.rank();
  int64_t place = 0;
  for (auto k = order.rbegin(); k != order.rend(); ++k) {
    if (*k >= missing && layout.strides[*k - missing] != 0) layout.strides[*k - missing] = ++place;
  }
  return layout.packed(dtype);
}

bool scatters(const ArrayLayout& layout, const AxisList& order) {
  if (order.size() < 2 || layout.count() < kLeastReorderedOperand || layout.dtype.size == 0) {
    return false;
  }
  const ArrayLayout cells = distinct_cells(layout);
  return cells.count() >= kLeastReorderedOperand &&
         CopyLayout(packed_in(order, cells, cells.dtype), cells).scatters();
}

// Which operands are copied, and which of those change their order, as bits.
struct Copied {
  unsigned any = 0;
  unsigned reordered = 0;

  Copied(const Adapters& adapters, unsigned misaligned) : any(misaligned) {
    int64_t written = 0, most = 0;
    for (const Operand& operand : adapters.operands) {
      if (operand.role != Operand::input) written = std::max(written, operand.layout.count());
      most = std::max(most, operand.layout.count());
    }
    const bool picks = adapters.arrangement.along && !adapters.arrangement.along->empty();
    for (size_t k = 0; k < adapters.operands.size(); ++k) {
      const Operand& operand = adapters.operands[k];
      const ArrayLayout& layout = operand.layout;
      const auto odd = [&](int64_t stride) { return stride % layout.dtype.alignment() != 0; };
      const bool unfit = layout.dtype != operand.wanted ||
                         std::any_of(layout.strides.begin(), layout.strides.end(), odd);
      any |= unsigned{unfit} << k;
      const bool is_worth = (any >> k & 1) || most >= kLeastReorderedCall;
      const bool is_sparse = picks && layout.count() / kMostCellsPerResult > written;
      reordered |= unsigned{is_worth && !is_sparse && scatters(layout, adapters.arrangement.order)}
                   << k;
    }
    any |= reordered;
  }
};

// The kernel between its copies.
class Adapted final : public Kernel {
 public:
  Adapted(const Adapters& adapters, const std::vector<Operand>& operands, Copied copied,
          bool* borrows_result)
      : operand_count_(operands.size()) {
    const AxisList& order = adapters.arrangement.order;
    const Operand& result = operands[0];
    bool may_borrow = borrows_result != nullptr && result.role == Operand::result_in_place &&
                      (copied.any & 1) == 0;
    std::vector<ArrayLayout> layouts;
    for (const Operand& operand : operands) {
      const int k = layouts.size();
      ArrayLayout& layout = layouts.emplace_back(operand.layout);
      if ((copied.any >> k & 1) == 0) continue;
      layout = copied.reordered >> k & 1 ? packed_in(order, layout, operand.wanted)
                                         : layout.packed(operand.wanted);
      if (layout.by_value || layout.span().empty()) continue;
      const bool is_result = operand.role != Operand::input;
      const bool borrows = may_borrow && !is_result && layout.dtype.size == result.wanted.size &&
                           layout.shape == result.layout.shape &&
                           layout.strides == result.layout.strides;
      const ArrayLayout given = distinct_cells(operand.layout), adapted = distinct_cells(layout);
      copies_.push_back({k, is_result, borrows ? kInResult : copy_bytes_,
                         is_result ? Move(given, adapted) : Move(adapted, given)});
      if (borrows) {
        may_borrow = false;
        *borrows_result = true;
      } else {
        const int64_t bytes = rounded_up(layout.span().size(), kScratchAlignment);
        copy_bytes_ = checked_add(copy_bytes_, bytes, "the scratch memory's size");
      }
    }
    kernel_ = adapters.make_kernel(layouts);
  }

  int64_t scratch_size(bool on_cpu) const override {
    return copy_bytes_ + kernel_->scratch_size(on_cpu);
  }

  void run(char* const* pointers, const Context& given) const override {
    const Scratch memory(*this, given);
    Context context = memory.context();
    if (copies_.empty()) return kernel_->run(pointers, context);
    char* const scratch = static_cast<char*>(context.scratch);
    char* adapted[Adapters::kMaxOperands] = {};
    std::copy_n(pointers, operand_count_, adapted);
    for (const auto& [k, is_result, offset, move] : copies_) {
      adapted[k] = offset == kInResult ? pointers[0] : scratch + offset;
      if (!is_result) move.run(pointers[k], nullptr, adapted[k], context);
    }
    context.scratch = scratch + copy_bytes_;
    kernel_->run(adapted, context);
    for (const auto& [k, is_result, offset, move] : copies_) {
      if (is_result) move.run(adapted[k], nullptr, pointers[k], context);
    }
  }

 private:
  static constexpr int64_t kInResult = -1;

  struct Copy {
    int operand;
    bool is_result;
    int64_t scratch_offset;
    Move move;
  };

  int operand_count_;
  std::vector<Copy> copies_;
  int64_t copy_bytes_ = 0;
  KernelPointer kernel_;
};

}  // namespace

AxisList common_order(const std::vector<Operand>& operands) {
  int rank = 0;
  int64_t most = 0;
  for (const Operand& operand : operands) {
    rank = std::max(rank, operand.layout.rank());
    most = std::max(most, operand.layout.count());
  }
  AxisList best;
  if (rank < 2 || most < kLeastReorderedOperand) return best;
  int64_t least = INT64_MAX;
  for (const Operand& lead : operands) {
    if (lead.layout.rank() < rank || distinct_cells(lead.layout).count() < most) continue;
    const AxisList order = lead.layout.memory_order();
    int64_t bytes = 0;
    for (const Operand& other : operands) {
      if (scatters(other.layout, order)) bytes += other.wanted.size;
    }
    if (bytes < least) least = bytes, best = order;
    if (bytes == 0) break;
  }
  return best;
}

KernelPointer Adapters::kernel(unsigned misaligned, bool* borrows_result) const {
  const Copied copied(*this, misaligned);
  KernelPointer whole = std::make_unique<Adapted>(*this, operands, copied, borrows_result);
  if (copied.any == 0 || !arrangement.along) return whole;
  return in_pieces(std::move(whole), *this, copied.any, [this, copied](const auto& piece) {
    return std::make_unique<Adapted>(*this, piece, copied, nullptr);
  });
}

}  // namespace pyops

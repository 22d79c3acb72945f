#include "ops/pieces.h"

#include <algorithm>
#include <numeric>

#include "cpu/runtime/pool.h"
#include "cpu/transpose/tuning.h"
#include "ops/back_ends.h"

namespace pyops {
namespace {

// The operands as boxes of one shape, but for the last box of each axis.
class Cuts {
 public:
  Cuts(const Adapters& adapters, unsigned copied) : operands_(adapters.operands), copied_(copied) {
    size_t rank = 0;
    for (const Operand& operand : operands_) rank = std::max(rank, operand.layout.shape.size());
    shape_.assign(rank, 1);
    for (const Operand& operand : operands_) {
      const ArrayLayout& layout = operand.layout;
      Shape padded(rank - layout.rank(), 1);
      padded.insert(padded.end(), layout.shape.begin(), layout.shape.end());
      for (size_t a = 0; a < rank; ++a) shape_[a] = std::max(shape_[a], padded[a]);
      wide_.push_back(layout.broadcast(padded));
    }
    extents_.assign(rank, 1);
    for (const int a : *adapters.arrangement.along) extents_[a] = shape_[a];
    for (size_t k = 0; operands_[k].role != Operand::input; ++k) {
      for (size_t a = 0; a < rank; ++a) {
        if (wide_[k].shape[a] == 1) extents_[a] = shape_[a];
      }
    }
    while (grow()) continue;
    const AxisList order = wide_[0].memory_order();
    std::copy_if(order.rbegin(), order.rend(), std::back_inserter(axes_),
                 [&](int a) { return extents_[a] < shape_[a]; });
    for (const int a : axes_) {
      count_ *= divide_up(shape_[a], extents_[a]);
      if (shape_[a] % extents_[a] != 0) ragged_.push_back(a);
    }
  }

  int64_t count() const { return count_; }
  int shape_count() const { return 1 << ragged_.size(); }

  // A few large boxes would leave threads idle, and a broadcast operand is copied for each anew.
  bool are_useful() const {
    const int64_t bytes = copied_bytes(extents_);
    return count_ >= (bytes > 4 * cpu::kPieceBytes ? cpu::kLeastLargePieces : 4) &&
           bytes / 4 <= copied_bytes(shape_) / count_ && ragged_.size() <= kMostRaggedAxes;
  }

  int64_t copied_bytes(const Shape& extents) const {
    int64_t bytes = 0;
    for (size_t k = 0; k < wide_.size(); ++k) {
      int64_t own = copied_ >> k & 1 ? operands_[k].wanted.size : 0;
      for (size_t a = 0; a < shape_.size(); ++a) {
        if (wide_[k].strides[a] != 0) own *= std::min(extents[a], wide_[k].shape[a]);
      }
      bytes = checked_add(bytes, own, "the scratch memory's size");
    }
    return bytes;
  }

  // Bit j of `shape` says that the box is the last on ragged axis j.
  std::vector<Operand> operands_of(int shape) const {
    Shape extents = extents_;
    for (size_t j = 0; j < ragged_.size(); ++j) {
      if (shape >> j & 1) extents[ragged_[j]] = shape_[ragged_[j]] % extents[ragged_[j]];
    }
    std::vector<Operand> operands = operands_;
    for (Operand& operand : operands) {
      ArrayLayout& layout = operand.layout;
      for (int a = 0; a < layout.rank(); ++a) {
        layout.shape[a] = std::min(layout.shape[a], extents[a + extents.size() - layout.rank()]);
        if (layout.shape[a] == 1) layout.strides[a] = 0;
      }
    }
    return operands;
  }

  // Moves the pointers to a box, and returns the number of its shape.
  int find(int64_t box, char** pointers) const {
    int shape = 0, bit = 1;
    for (const int a : axes_) {
      const int64_t boxes = divide_up(shape_[a], extents_[a]);
      const int64_t start = box % boxes * extents_[a];
      box /= boxes;
      for (size_t k = 0; k < wide_.size(); ++k) pointers[k] += start * wide_[k].strides[a];
      if (start + extents_[a] > shape_[a]) shape |= bit;
      if (shape_[a] % extents_[a] != 0) bit *= 2;
    }
    return shape;
  }

 private:
  static constexpr size_t kMostRaggedAxes = 4;

  // Doubles the shortest run that an operand has in a box, unless the box is full.
  bool grow() {
    int axis = -1;
    int64_t shortest = INT64_MAX;
    bool wastes_lines = false;
    for (size_t k = 0; k < wide_.size(); ++k) {
      const AxisList order = wide_[k].memory_order();
      int64_t run = wide_[k].dtype.size;
      for (auto a = order.rbegin(); a != order.rend() && wide_[k].strides[*a] != 0; ++a) {
        run *= std::min(extents_[*a], wide_[k].shape[*a]);
        if (extents_[*a] == shape_[*a]) continue;
        wastes_lines |= run < cpu::kLeastPieceRunBytes;
        const int64_t length = copied_ >> k & 1 ? run : run / cpu::kDirectRunFactor;
        if (length < shortest) shortest = length, axis = *a;
        break;
      }
    }
    if (axis < 0 || (!wastes_lines && 2 * copied_bytes(extents_) > cpu::kPieceBytes)) return false;
    // Copies that are all broadcast never fill a box.
    if (shortest >= cpu::kPieceBytes) return false;
    extents_[axis] = std::min(2 * extents_[axis], shape_[axis]);
    return true;
  }

  const std::vector<Operand>& operands_;
  unsigned copied_;
  std::vector<ArrayLayout> wide_;  // the operands' layouts with every axis
  Shape shape_;
  Shape extents_;
  AxisList axes_;  // those that are cut, from the result's innermost
  AxisList ragged_;
  int64_t count_ = 1;
};

class Pieces final : public Kernel {
 public:
  Pieces(KernelPointer whole, Cuts cuts, const MakePiece& make_piece)
      : whole_(std::move(whole)), cuts_(std::move(cuts)) {
    for (int shape = 0; shape < cuts_.shape_count(); ++shape) {
      const auto make = [=](bool) { return make_piece(cuts_.operands_of(shape)); };
      pieces_.push_back(std::make_unique<OnDemand<decltype(make)>>(make));
    }
  }

  int64_t scratch_size(bool on_cpu) const override {
    return on_cpu ? 0 : whole_->scratch_size(on_cpu);
  }

  void run(char* const* operands, const Context& context) const override {
    if (!context.on_cpu()) return whole_->run(operands, context);
    try {
      run_pieces(operands);
    } catch (const Error& error) {
      // Only the whole knows the position of the first bad index.
      if (error.status == Status::index) whole_->run(operands, Context{});
      throw;
    }
  }

 private:
  void run_pieces(char* const* operands) const {
    constexpr int kLine = 64;
    int64_t bytes = 0;
    for (const KernelPointer& piece : pieces_) bytes = std::max(bytes, piece->scratch_size(true));
    const auto run = [&](int64_t begin, int64_t end, char* buffer) {
      const Context context{-1, nullptr, buffer + -reinterpret_cast<uintptr_t>(buffer) % kLine};
      for (int64_t box = begin; box < end; ++box) {
        char* pointers[Adapters::kMaxOperands];
        std::copy_n(operands, Adapters::kMaxOperands, pointers);
        const int shape = cuts_.find(box, pointers);
        pieces_[shape]->run(pointers, context);
      }
    };
    cpu::parallel_for_with<char>(cuts_.count(), cuts_.count() * bytes, bytes + kLine, run);
  }

  KernelPointer whole_;
  Cuts cuts_;
  std::vector<KernelPointer> pieces_;
};

}  // namespace

KernelPointer in_pieces(KernelPointer whole, const Adapters& adapters, unsigned copied,
                        MakePiece make_piece) {
  int64_t bytes = 0;
  for (size_t k = 0; k < adapters.operands.size(); ++k) {
    const Operand& operand = adapters.operands[k];
    if (operand.layout.span().empty()) return whole;
    if (copied >> k & 1)
      bytes = std::max(bytes, operand.layout.packed(operand.wanted).span().size());
  }
  if (bytes <= 2 * cpu::kPieceBytes) return whole;
  Cuts cuts(adapters, copied);
  if (!cuts.are_useful()) return whole;
  return std::make_unique<Pieces>(std::move(whole), std::move(cuts), make_piece);
}

}  // namespace pyops

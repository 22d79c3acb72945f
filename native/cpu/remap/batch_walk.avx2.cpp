// One array of a batch, with no plan: that would take longer to make than a short array to copy.

#include "core/convert.h"
#include "cpu/remap/batch.h"
#include "cpu/runtime/bytes.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

// The last axes that are dense and not padded make up a block, and the axis before them a line.
class ArrayWalk {
 public:
  ArrayWalk(const BatchLayout& layout, int64_t k, const char* fill)
      : axes_(layout.axes_of(k)),
        from_(layout.arrays[k].dtype),
        to_(layout.dtype),
        fill_(fill),
        line_(std::max(layout.rank - 1, 0)) {
    static constexpr Axis kOneCell;
    if (layout.rank == 0) axes_ = &kOneCell;
    for (; line_ > 0 && !axes_[line_].padded(); block_ *= axes_[line_--].extent) {
      const Axis& axis = axes_[line_];
      if (axis.extent > 1 && !is_dense(axis.out_stride, axis.in_stride)) break;
    }
  }

  // A null `from` stands for a part that lies wholly in a constant pad.
  void write(int level, char* to, const char* from, int64_t begin, int64_t end) const {
    Axis axis = axes_[level];
    if (axis.extent == 1 && axis.mode != Mode::constant) axis.mode = Mode::edge;
    for (int64_t at = begin; at < end;) {
      const Segment segment = from ? axis.segment_at(at) : Segment{end - at, 0, 0, true};
      const int64_t count = std::min(segment.count, end - at);
      char* const target = to + at * axis.out_stride;
      const char* const source = segment.fill ? nullptr : from + segment.source * axis.in_stride;
      const int64_t step = segment.fill ? 0 : segment.step * axis.in_stride;
      at += count;
      if (level < line_) {
        for (int64_t k = 0; k < count; ++k) {
          write(level + 1, target + k * axis.out_stride, source ? source + k * step : nullptr, 0,
                axes_[level + 1].length());
        }
      } else if (segment.fill) {
        fill(target, axis.out_stride, count);
      } else {
        copy(target, axis.out_stride, source, step, count);
      }
    }
  }

 private:
  bool is_dense(int64_t to_step, int64_t from_step) const {
    return to_step == block_ * to_.size && from_step == block_ * from_.size;
  }

  void fill(char* to, int64_t step, int64_t count) const {
    const bool is_one_run = step == block_ * to_.size;
    const int64_t cells = is_one_run ? count * block_ : block_;
    for (int64_t k = 0; k < (is_one_run ? 1 : count); ++k) {
      if (fill_ == nullptr) {
        std::memset(to + k * step, 0, cells * to_.size);
      } else {
        move_blocks({to + k * step, fill_, 1, 0, 0}, to_.size, 0, cells, to_.size);
      }
    }
  }

  void copy(char* to, int64_t to_step, const char* from, int64_t from_step, int64_t count) const {
    if (from_ == to_) {
      return move_blocks({to, from, 1, 0, 0}, to_step, from_step, count, block_ * to_.size);
    }
    if (is_dense(to_step, from_step)) return cast(to, from, count * block_);
    for (int64_t k = 0; k < count; ++k) cast(to + k * to_step, from + k * from_step, block_);
  }

  void cast(char* to, const char* from, int64_t cells) const {
    const Conversion conversion(from_, to_);
    for (int64_t k = 0; k < cells; ++k) conversion(to + k * to_.size, from + k * from_.size);
  }

  const Axis* axes_;
  DType from_;
  DType to_;
  const char* fill_;
  int line_;
  int64_t block_ = 1;  // in cells
};

}  // namespace

void walk_array(const BatchLayout& layout, int64_t k, const char* in, const char* fill, char* out,
                int64_t begin, int64_t end) {
  const char* const from =
      in ? in + layout.arrays[k].in_offset : nullptr;  // an empty one may be null
  ArrayWalk(layout, k, fill).write(0, out + k * layout.out_step, from, begin, end);
}

}  // namespace pyops::cpu::PYOPS_ISA

// erase. A task is a part of the rows of every box of one sample.

#include "cpu/erase/erase.h"

#include <algorithm>

#include "cpu/runtime/pool.h"

namespace pyops::cpu {
namespace {

const KernelName kBoxes{Device::cpu, "erase.boxes"};

template <int kSize>
void write_row(const EraseLayout& layout, int64_t columns, char* to, const char* from) {
  const EraseLayout::Axis inner = layout.axes[0], outer = layout.axes[1];
  if (layout.has_runs) {
    const int64_t bytes = columns * inner.extent * kSize;
    if (!layout.by_value) return void(std::memcpy(to, from, bytes));
    char cell[kSize];
    std::memcpy(cell, from, kSize);
    for (int64_t at = 0; at < bytes; at += kSize) std::memcpy(to + at, cell, kSize);
    return;
  }
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t k = 0; k < inner.extent; ++k) {
      std::memcpy(to + column * outer.stride + k * inner.stride,
                  from + column * outer.value_stride + k * inner.value_stride, kSize);
    }
  }
}

}  // namespace

KernelPointer plan_erase(const EraseLayout& given) {
  const int size = given.size;
  const auto write = size == 1   ? write_row<1>
                     : size == 2 ? write_row<2>
                     : size == 4 ? write_row<4>
                     : size == 8 ? write_row<8>
                                 : write_row<16>;
  return named_kernel(kBoxes, [given, write](char* const* operands, const Context&) {
    const EraseLayout layout = given.bound(operands);
    // Boxes that overlap are written by one thread.
    const int64_t parts = layout.boxes > 1 ? 1 : divide_up(kFewTasks, layout.batch.extent);
    const int64_t usual_bytes = layout.batch.extent * layout.sample_bytes / 4;
    parallel_for(layout.batch.extent * parts, usual_bytes, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin * layout.boxes; task < end * layout.boxes; ++task) {
        const EraseLayout::Box box(layout, task / parts);
        const int64_t share = divide_up(box.rows, parts), first = task % parts * share;
        for (int64_t row = first; row < std::min(first + share, box.rows); ++row) {
          char* to;
          const char* from;
          box.find(layout, row, to, from);
          write(layout, box.counts[1], to, from);
        }
      }
    });
  });
}

}  // namespace pyops::cpu

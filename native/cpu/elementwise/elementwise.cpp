#include "cpu/elementwise/elementwise.h"

#include <algorithm>

#include "cpu/runtime/cursor.h"
#include "cpu/runtime/pool.h"
#include "cpu/runtime/streaming.h"

namespace pyops::cpu {

void elementwise(int instance, const ElementwiseLayout& layout, char* const* operands) {
  int64_t cell_bytes = 0;
  for (const ElementwiseLayout::Operand& operand : layout.operands) cell_bytes += operand.size;
  const auto kernel = PYOPS_WIDEST_KERNEL(elementwise_cells);
  const bool streams =
      worth_streaming(layout.operands[0].walk, operands[0], layout.operands[0].size);
  // Whole chunks, so that the same cells meet a loop's scalar end for any number of threads.
  parallel_for(divide_up(layout.count, kChunkCells), layout.count * cell_bytes / 2,
               [&](int64_t begin, int64_t end) {
                 kernel(instance, layout, operands, begin * kChunkCells,
                        std::min(end * kChunkCells, layout.count), streams);
               });
}

void convert(const ElementwiseLayout& layout, Conversion conversion, char* to, const char* from) {
  parallel_for(layout.count, layout.count * 16, [&](int64_t begin, int64_t end) {
    Cursor target(layout.operands[0].walk, begin);
    Cursor source(layout.operands[1].walk, begin);
    for (int64_t k = begin; k < end; ++k, target.advance(1), source.advance(1)) {
      conversion(to + target.offset(), from + source.offset());
    }
  });
}

}  // namespace pyops::cpu

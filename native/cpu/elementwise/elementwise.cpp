#include "cpu/elementwise/elementwise.h"

#include <algorithm>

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

}  // namespace pyops::cpu

// Masked sums, in double precision.

#include "cpu/fold.h"

#include "cpu/kernels/chunks.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

template <class T>
void fold_as(const FoldLayout& layout, const FoldTasks& tasks, bool wanted, char* const* operands,
             double* partial, int64_t begin, int64_t end) {
  ChunkWriter<T> result(layout.result, operands[0], 0);
  ChunkReader<T> values(layout.values.all, operands[1], 0);
  ChunkReader<uint8_t> mask(layout.mask.all, operands[2], 0);
  const int64_t summed = layout.values.summed.count;
  const int64_t inner = layout.inner;
  // Narrow rows are summed several side by side, so that the additions fill vectors.
  const int64_t rows_at_once = std::max<int64_t>(std::min(kChunkCells / inner, summed / 4), 1);
  int64_t position = 0;
  double sums[kChunkCells];

  for (int64_t task = begin; task < end; ++task) {
    const int64_t slice = task % tasks.slices;
    const int64_t column = task / tasks.slices % tasks.tiles * kChunkCells;
    const int64_t outer = task / tasks.slices / tasks.tiles;
    const int64_t width = std::min(inner - column, kChunkCells);
    const int64_t last_row = std::min(summed, (slice + 1) * tasks.slice_cells);
    std::fill_n(sums, rows_at_once * width, 0.0);
    for (int64_t row = slice * tasks.slice_cells; row < last_row; row += rows_at_once) {
      if (const int64_t first = (outer * summed + row) * inner + column; first != position) {
        values.seek(position = first);
        mask.seek(first);
      }
      const int64_t cells = std::min(rows_at_once, last_row - row) * width;
      const Computed<T>* const terms = values.read(cells);
      const uint8_t* const selected = mask.read(cells);
      for (int64_t k = 0; k < cells; ++k) {
        const Computed<T> term = terms[k];
        sums[k] += (selected[k] != 0) == wanted ? term : 0;
      }
      position += cells;
    }
    for (int64_t row = 1; row < rows_at_once; ++row) {
      for (int64_t k = 0; k < width; ++k) sums[k] += sums[row * width + k];
    }
    const int64_t cell = outer * inner + column;
    if (tasks.slices > 1) {
      std::copy_n(sums, width, partial + slice * layout.result.count + cell);
    } else {
      if (task == begin) result.seek(cell);
      result.write(width, [&](Computed<T>* out) { std::copy_n(sums, width, out); });
    }
  }
}

}  // namespace

void fold_tasks(const FoldLayout& layout, const FoldTasks& tasks, bool wanted,
                char* const* operands, double* partial, int64_t begin, int64_t end) {
  visit_float(layout.dtype, [&](auto tag) {
    fold_as<typename decltype(tag)::type>(layout, tasks, wanted, operands, partial, begin, end);
  });
}

}  // namespace pyops::cpu::PYOPS_ISA

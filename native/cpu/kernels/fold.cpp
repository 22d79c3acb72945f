// Masked sums, in double precision.

#include "cpu/fold.h"

#include "cpu/kernels/chunks.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

// For outer cells with so few terms that a chunk holds some of them whole. Each is one task.
template <class T>
void fold_groups(const FoldLayout& layout, bool wanted, char* const* operands, int64_t begin,
                 int64_t end) {
  const int64_t inner = layout.inner;
  const int64_t group = layout.values.summed.count * inner;
  ChunkWriter<T> result(layout.result, operands[0], begin * inner);
  ChunkReader<T> values(layout.values.all, operands[1], begin * group);
  ChunkReader<uint8_t> mask(layout.mask.all, operands[2], begin * group);
  double chosen[kChunkCells];
  for (int64_t left = (end - begin) * group, most = kChunkCells / group * group; left > 0;
       left -= most) {
    const int64_t cells = std::min(left, most);
    const Computed<T>* const terms = values.read(cells);
    const uint8_t* const selected = mask.read(cells);
    for (int64_t k = 0; k < cells; ++k) {
      const Computed<T> term = terms[k];
      chosen[k] = (selected[k] != 0) == wanted ? term : 0;
    }
    result.write(cells / group * inner, [&](Computed<T>* out) {
      for (int64_t first = 0; first < cells; first += group) {
        for (int64_t column = first; column < first + inner; ++column) {
          double sum = 0;
#pragma GCC unroll 4
          for (int64_t k = column; k < first + group; k += inner) sum += chosen[k];
          *out++ = sum;
        }
      }
    });
  }
}

template <class T>
void fold_as(const FoldLayout& layout, const FoldTasks& tasks, bool wanted, char* const* operands,
             double* partial, int64_t begin, int64_t end) {
  const int64_t summed = layout.values.summed.count;
  const int64_t inner = layout.inner;
  if (summed > 0 && summed * inner <= kChunkCells && tasks.slices == 1) {
    return fold_groups<T>(layout, wanted, operands, begin, end);
  }
  const auto ahead = [&](const FoldLayout::Walks& walks) {
    return tasks.tiles > 1 ? kLinesAhead * walks.summed.steps[0].stride : kPrefetchBytes;
  };
  ChunkWriter<T> result(layout.result, operands[0], 0);
  ChunkReader<T> values(layout.values.all, operands[1], 0, ahead(layout.values));
  ChunkReader<uint8_t> mask(layout.mask.all, operands[2], 0, ahead(layout.mask));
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

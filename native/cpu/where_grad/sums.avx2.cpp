// where's gradient: the terms that a mask selects are summed in double precision, or kept whole.

#include "cpu/where_grad/where_grad.h"

#include "cpu/where_grad/selection.h"
#include "cpu/where_grad/tuning.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

constexpr int kLanes = 4;
typedef double Doubles __attribute__((vector_size(kLanes * sizeof(double))));

// Sums `count` vectors of terms, and reads them whole even if they pass the terms' end.
template <class F>
PYOPS_INLINE void sum_vectors(Doubles& sum, const F* terms, int64_t count, int64_t step) {
  int64_t at = 0;
  const auto add_next = [&](Doubles& to) {
    to += Doubles{terms[at], terms[at + 1], terms[at + 2], terms[at + 3]};
    at += step;
  };
  Doubles other = sum = Doubles{};
  if (count % 2 != 0) add_next(other);
  for (count /= 2; count > 0; --count) add_next(sum), add_next(other);
  sum += other;
}

// Each group is `rows` rows of `width` terms, which are added to its `width` sums.
template <class F>
__attribute__((noinline)) void add_rows(double* __restrict sums, const F* __restrict terms,
                                        int64_t groups, int64_t rows, int64_t width) {
  const int64_t cells = rows * width;
  Doubles sum;
  const auto each_group = [&](auto add) {
    for (; groups > 0; --groups, sums += width, terms += cells) add();
  };
  if (width >= kLeastFoldedRowCells) {
    each_group([&] {
      for (const F* row = terms; row < terms + cells; row += width) {
        for (int64_t k = 0; k < width; ++k) sums[k] += row[k];
      }
    });
  } else if (width > 2) {
    each_group([&] {
      for (int64_t column = 0; column < width; column += kLanes) {
        sum_vectors(sum, terms + column, rows, width);
        for (int k = 0; k < kLanes; ++k) {
          if (k == 0 || column + k < width) sums[column + k] += sum[k];
        }
      }
    });
  } else {  // a vector holds several rows
    each_group([&] {
      sum_vectors(sum, terms, cells / kLanes, kLanes);
      double first = sum[0] + sum[2], second = sum[1] + sum[3];
      const int64_t whole = cells - cells % kLanes;
      if (whole < cells) first += terms[whole];
      if (whole + 1 < cells) second += terms[whole + 1];
      if (whole + 2 < cells) first += terms[whole + 2];
      sums[0] += width == 1 ? first + second : first;
      if (width == 2) sums[1] += second;
    });
  }
}

template <class T>
class Fold {
 public:
  Fold(const WhereGradLayout& layout, const FoldTasks& tasks, bool wanted, char* const* operands,
       bool streams)
      : layout_(layout),
        tasks_(tasks),
        selection_(
            array(layout.values, operands[L::kTerms]), array(layout.mask, operands[L::kMask]),
            layout.rest ? array(*layout.rest, operands[L::kRest]) : array(layout.values, nullptr),
            wanted, streams),
        result_(layout.result, operands[L::kSums], 0, streams && !layout.rest) {}

  // For outer cells with so few terms that a chunk holds some of them whole. Each is one task.
  void sum_groups(int64_t begin, int64_t end) {
    const int64_t inner = layout_.inner;
    const int64_t group = layout_.values.summed.count * inner;
    const int64_t most = kFoldChunkCells / group;
    result_.seek(begin * inner / layout_.block_rows);
    for (int64_t outer = begin; outer < end; outer += most) {
      const int64_t groups = std::min(end - outer, most);
      const F* const terms = read(outer * group, groups * group);
      std::fill_n(sums_, groups * inner, 0.0);
      add_rows(sums_, terms, groups, layout_.values.summed.count, inner);
      write(finish_sums(groups * inner), groups * inner / layout_.block_rows);
    }
  }

  void sum_tiles(double* partial, int64_t begin, int64_t end) {
    const int64_t summed = layout_.values.summed.count;
    const int64_t inner = layout_.inner;
    const int64_t rows_at_once = std::max<int64_t>(kFoldChunkCells / inner, 1);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t slice = task % tasks_.slices;
      const int64_t column = task / tasks_.slices % tasks_.tiles * tasks_.tile_cells;
      const int64_t outer = task / tasks_.slices / tasks_.tiles;
      const int64_t width = std::min(inner - column, tasks_.tile_cells);
      const int64_t last_row = std::min(summed, (slice + 1) * tasks_.slice_cells);
      std::fill_n(sums_, width, 0.0);
      for (int64_t row = slice * tasks_.slice_cells; row < last_row; row += rows_at_once) {
        const int64_t rows = std::min(rows_at_once, last_row - row);
        const int64_t first = (outer * summed + row) * inner + column;
        for (int64_t at = 0; at < width; at += kFoldChunkCells) {
          const int64_t part = std::min(width - at, kFoldChunkCells);
          add_rows(sums_ + at, read(first + at, rows * part), 1, rows, part);
        }
      }
      const double* const sums = finish_sums(width);
      const int64_t cell = (outer * inner + column) / layout_.block_rows;
      const int64_t count = width / layout_.block_rows;
      if (tasks_.slices > 1) {
        std::copy_n(sums, count, partial + slice * layout_.result.count + cell);
      } else {
        if (task == begin) result_.seek(cell);
        write(sums, count);
      }
    }
  }

 private:
  using L = WhereGradLayout;
  using F = Computed<T>;

  // Tiles and short runs leave gaps in memory, so a later row or run is asked for.
  typename Selection<WordOf<T>>::Array array(const L::Walks& walks, char* data) const {
    if (tasks_.tiles > 1) return {walks.all, data, kLinesAhead * walks.summed.steps[0].stride};
    const auto& steps = walks.all.steps;
    const int64_t run = std::abs(steps[0].extent * steps[0].stride);
    if (steps.size() == 1 || run == 0 || run > kLongRunBytes) return {walks.all, data};
    return {walks.all, data, divide_up(kPrefetchBytes, run) * steps[1].stride};
  }

  PYOPS_INLINE const F* read(int64_t first, int64_t count) {
    if constexpr (std::is_same_v<T, F>) {
      selection_.read(first, count, terms_);
    } else {
      T chosen[kFoldChunkCells];
      selection_.read(first, count, chosen);
      cast_cells(terms_, chosen, count);
    }
    return terms_;
  }

  // Adds up the rows of each block among the first `count` sums.
  const double* finish_sums(int64_t count) {
    const int64_t rows = layout_.block_rows;
    if (rows == 1) return sums_;
    std::fill_n(block_sums_, count / rows, 0.0);
    add_rows(block_sums_, sums_, count / layout_.block_cells, rows, layout_.block_cells / rows);
    return block_sums_;
  }

  void write(const double* sums, int64_t count) {
    for (int64_t at = 0; at < count; at += kFoldChunkCells) {
      const int64_t part = std::min(count - at, kFoldChunkCells);
      result_.write(part, [&](F* out) { std::copy_n(sums + at, part, out); });
    }
  }

  const WhereGradLayout& layout_;
  const FoldTasks& tasks_;
  Selection<WordOf<T>> selection_;
  ChunkWriter<T, F, kFoldChunkCells> result_;
  alignas(64) F terms_[kFoldChunkCells + kLanes] = {};
  alignas(64) double sums_[kFoldTileCells + kLanes] = {};
  alignas(64) double block_sums_[kFoldTileCells / 2];
};

template <class Word>
void split_as(const ElementwiseLayout& layout, char* const* operands, int64_t begin, int64_t end,
              bool streams) {
  const auto array = [&](int k) {
    return typename Selection<Word>::Array{layout.operands[k].walk, operands[k]};
  };
  Selection<Word> selection(array(2), array(1), array(3), true, streams);
  ChunkWriter<Word, Word, kFoldChunkCells> dx(layout.operands[0].walk, operands[0], begin, streams);
  for (int64_t first = begin; first < end; first += kFoldChunkCells) {
    const int64_t cells = std::min(end - first, kFoldChunkCells);
    dx.write(cells, [&](Word* chosen) { selection.read(first, cells, chosen); });
  }
}

}  // namespace

void fold_tasks(const WhereGradLayout& layout, const FoldTasks& tasks, bool wanted,
                char* const* operands, double* partial, int64_t begin, int64_t end, bool streams) {
  const int64_t group = layout.values.summed.count * layout.inner;
  const bool in_groups = group > 0 && group <= kFoldChunkCells && tasks.slices == 1;
  visit_float(layout.dtype, [&](auto tag) {
    Fold<typename decltype(tag)::type> fold(layout, tasks, wanted, operands, streams);
    in_groups ? fold.sum_groups(begin, end) : fold.sum_tiles(partial, begin, end);
  });
}

void split_cells(const ElementwiseLayout& layout, char* const* operands, int64_t begin, int64_t end,
                 bool streams) {
  const int size = layout.operands[0].size;
  const auto kernel = size == 2   ? split_as<uint16_t>
                      : size == 4 ? split_as<uint32_t>
                                  : split_as<uint64_t>;
  kernel(layout, operands, begin, end, streams);
}

}  // namespace pyops::cpu::PYOPS_ISA

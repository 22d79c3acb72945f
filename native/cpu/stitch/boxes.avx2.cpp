#include "cpu/stitch/boxes.h"

#include <algorithm>
#include <memory>

#include "cpu/runtime/casts.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

// A cell's value, from the sum of its terms and of their weights, which is not 0.
template <class T>
PYOPS_INLINE T stitched(Reduction reduction, Computed<T> sum, Computed<T> total, const T* cell) {
  if constexpr (!std::is_integral_v<T>) {
    if (reduction.how == Reduce::mean) sum /= total;
  }
  return number_cast<T>(
      Computed<T>(reduction.includes_start() ? number_cast<Computed<T>>(*cell) + sum : sum));
}

template <class T>
class Stitcher {
  using Sum = Computed<T>;

 public:
  Stitcher(const StitchBoxes& boxes, const CropCall& call)
      : boxes_(boxes), call_(call), axes_(boxes.crop.axes.data()), rank_(boxes.crop.rank()) {}

  void write(int64_t key, int64_t other, const int64_t* tiles, const int64_t* last) {
    for (int k = 0; k < rank_; ++k) {
      int64_t& rest = axes_[k].cropped() ? key : other;
      const int64_t first = rest % boxes_.counts[k] * boxes_.sizes[k];
      rest /= boxes_.counts[k];
      box_[k] = {first, std::min(first + boxes_.sizes[k], axes_[k].extent)};
    }
    if (boxes_.reduction.keeps) shrink_to(tiles, last);
    int64_t cells = 1;
    char* out = call_.source + key * call_.source_step;
    for (int k = 0; k < rank_; ++k) {
      steps_[k] = cells, cells *= box_[k].end - box_[k].first;
      out += box_[k].first * axes_[k].source_stride;
    }
    std::fill_n(sums_, cells, 0), std::fill_n(totals_, cells, 0);
    for (; tiles != last; ++tiles) add(*tiles);
    Step whole[StitchLayout::kMostAxes] = {};
    for (int k = 0; k < rank_; ++k)
      whole[k] = {box_[k].end - box_[k].first, steps_[k], axes_[k].source_stride, 0};
    for_rows(whole, [&](Step at, Step step) { store_row(out + at.cell, at.sum, step); });
  }

 private:
  struct Range {
    int64_t first, end;
  };

  // Along an axis; or, without the count, a place.
  struct Step {
    int64_t count, sum, cell, weight;
  };

  Range part_of(int64_t tile, int k, int64_t& start) const {
    start = axes_[k].cropped() ? tile_start(call_, axes_[k], tile) : 0;
    return {std::max(start, box_[k].first), std::min(start + axes_[k].length, box_[k].end)};
  }

  void shrink_to(const int64_t* tiles, const int64_t* last) {
    for (int k = 0; k < rank_; ++k) {
      Range hull{box_[k].end, box_[k].first};
      for (const int64_t* tile = tiles; tile != last; ++tile) {
        int64_t start;
        const Range own = part_of(*tile, k, start);
        hull = {std::min(hull.first, own.first), std::max(hull.end, own.end)};
      }
      box_[k] = {hull.first, std::max(hull.first, hull.end)};
    }
  }

  // Calls visit(place, step) for each row. That is the first axis, with the second if they step as
  // one. If the first is short, the second is the row.
  template <class Visit>
  PYOPS_INLINE void for_rows(Step* steps, Visit visit) const {
    for (int k = 0; k < rank_; ++k) {
      if (steps[k].count <= 0) return;
    }
    Step &row = steps[0], &next = steps[rank_ > 1];
    if (rank_ > 1 && next.sum == row.count * row.sum && next.cell == row.count * row.cell &&
        next.weight == row.count * row.weight) {
      row.count *= std::exchange(next.count, 1);
    }
    if (row.count < 8 && row.count < next.count) std::swap(row, next);
    int64_t done[StitchLayout::kMostAxes] = {};
    for (Step at{};;) {
      visit(at, row);
      int k = 1;
      for (; k < rank_; ++k) {
        const int64_t moved = ++done[k] < steps[k].count ? 1 : 1 - std::exchange(done[k], 0);
        at.sum += moved * steps[k].sum, at.cell += moved * steps[k].cell,
            at.weight += moved * steps[k].weight;
        if (done[k] > 0) break;
      }
      if (k >= rank_) return;
    }
  }

  void add(int64_t tile) {
    const char *cells = call_.windows + tile * call_.window_step, *weights = call_.std.cells(tile);
    int64_t first = 0;
    Step steps[StitchLayout::kMostAxes] = {};
    for (int k = 0; k < rank_; ++k) {
      int64_t start;
      const Range own = part_of(tile, k, start);
      if (own.first >= own.end) return;
      steps[k] = {own.end - own.first, steps_[k], axes_[k].window_stride, axes_[k].std_stride};
      first += (own.first - box_[k].first) * steps_[k];
      cells += (own.first - start) * axes_[k].window_stride,
          weights += (own.first - start) * axes_[k].std_stride;
    }
    for_rows(steps, [&](Step at, Step step) {
      const bool is_dense = step.sum == 1 && step.cell == sizeof(T);
      const auto add_as = [&](Step own) __attribute__((always_inline)) {
        add_row(sums_ + first + at.sum, totals_ + first + at.sum, cells + at.cell,
                weights + at.weight, own);
      };
      if (is_dense && step.weight == 0) return add_as({step.count, 1, sizeof(T), 0});
      is_dense&& step.weight == sizeof(Sum) ? add_as({step.count, 1, sizeof(T), sizeof(Sum)})
                                            : add_as(step);
    });
  }

  // Only a mean needs the sum of the weights. Otherwise the total says that the cell was reached.
  PYOPS_INLINE void add_row(Sum* __restrict sums, Sum* __restrict totals,
                            const char* __restrict cells, const char* __restrict weights,
                            Step step) const {
    const bool has_weight = boxes_.has_weight, is_mean = boxes_.reduction.how == Reduce::mean;
    const bool is_last = boxes_.reduction.how == Reduce::last;
    for (int64_t k = 0; k < step.count; ++k) {
      const Sum term = cast_cell<Sum>(*reinterpret_cast<const T*>(cells + k * step.cell));
      Sum &sum = sums[k * step.sum], &total = totals[k * step.sum];
      if constexpr (std::is_integral_v<T>) {
        sum = is_last ? term : Sum(sum + term), total = 1;
      } else {
        const Sum weight =
            has_weight ? *reinterpret_cast<const Sum*>(weights + k * step.weight) : 1;
        sum += weight * term, total = is_mean ? total + weight : 1;
      }
    }
  }

  void store_row(char* out, int64_t first, Step step) const {
    const Sum* const __restrict sums = sums_ + first, * const __restrict totals = totals_ + first;
    const auto store_as = [&](Reduction reduction, int64_t sum_step,
                              int64_t stride) __attribute__((always_inline)) {
      for (int64_t k = 0; k < step.count; ++k) {
        T* const cell = reinterpret_cast<T*>(out + k * stride);
        const Sum total = totals[k * sum_step];
        if (!reduction.keeps) {
          *cell = stitched(reduction, total != 0 ? sums[k * sum_step] : Sum{0},
                           total != 0 ? total : Sum{1}, cell);
        } else if (total != 0) {
          *cell = stitched(reduction, sums[k * sum_step], total, cell);
        }
      }
    };
    const Reduction reduction = boxes_.reduction;
    if (step.sum != 1 || step.cell != sizeof(T)) return store_as(reduction, step.sum, step.cell);
    if (reduction.includes_start()) return store_as({Reduce::sum, true}, 1, sizeof(T));
    reduction.keeps ? store_as(reduction, 1, sizeof(T))
                    : store_as({Reduce::mean, false}, 1, sizeof(T));
  }

  const StitchBoxes& boxes_;
  const CropCall& call_;
  const CropAxis* const axes_;
  const int rank_;
  Range box_[StitchLayout::kMostAxes];
  int64_t steps_[StitchLayout::kMostAxes];  // among the sums
  Sum sums_[StitchBoxes::kMostCells], totals_[StitchBoxes::kMostCells];
};

}  // namespace

void stitch_boxes(const StitchBoxes& boxes, const CropCall& call, const Groups& tiles,
                  int64_t begin, int64_t end) {
  visit_summed(call.source_dtype, [&](auto tag) {
    const auto stitcher = std::make_unique<Stitcher<typename decltype(tag)::type>>(boxes, call);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t group = task % tiles.count, *const members = tiles.members.data();
      stitcher->write(tiles.key_of(group), task / tiles.count, members + tiles.starts[group],
                      members + tiles.starts[group + 1]);
    }
  });
}

}  // namespace pyops::cpu::PYOPS_ISA

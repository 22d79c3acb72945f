#include "cpu/crop/sums.h"

#include "cpu/crop/numbers.h"
#include "cpu/crop/tuning.h"
#include "cpu/runtime/streamer.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

// A box of cells in one source, and the windows that give to it.
class SumBox {
 protected:
  struct Range {
    int64_t begin, end;
  };

  SumBox(const CropSumTiles& plan, const CropCall& call, const Groups& groups)
      : plan_(plan), call_(call), groups_(groups), rank_(plan.axes.size()) {
    for (int k = 0; k < plan.cut; ++k) box_[k] = {0, plan.axes[k].extent};
  }

  // Opens a window, and returns false if it gives nothing to the box.
  bool open(int64_t window) {
    for (int k = rank_ - 1; k >= 0; --k) {
      along_[k] = call_.along(plan_.axes[k], window, 0);
      if (!along_[k].may_read(box_[k].begin, box_[k].end - 1)) return false;
    }
    grad_ = call_.windows + window * call_.window_step;
    std_ = call_.std.cells(window);
    return true;
  }

  // Opens each window that gives to the box, in a fixed order, and calls add().
  template <class Add>
  void for_each_window(int64_t source, Add add) {
    if (call_.one_to_one()) return open(source) ? add() : void();
    const auto cells_of = [&](int k) {
      const Range range = box_[plan_.grid.cuts[k].place];
      return WindowGrid::Range{range.begin, range.end - 1};
    };
    plan_.grid.for_each_bucket<int64_t>(source, cells_of, [&](int64_t bucket) {
      for (int64_t at = groups_.starts[bucket]; at < groups_.starts[bucket + 1]; ++at) {
        const int64_t window = groups_.members[at];
        if (call_.source_of(window) == source && open(window)) add();
      }
    });
  }

  const CropSumTiles& plan_;
  const CropCall& call_;
  const Groups& groups_;
  const int rank_;
  Range box_[CropLayout::kMostAxes];

  // Of the window that is open.
  AxisWindow along_[CropLayout::kMostAxes];
  const char* grad_;
  const char* std_;
};

template <class Real>
class Summer : SumBox {
 public:
  Summer(const CropSumTiles& plan, const CropCall& call, const Groups& groups, bool streams)
      : SumBox(plan, call, groups), streams_(streams) {}

  void write_tiles(int64_t begin, int64_t end) {
    const int cut = plan_.cut;
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t first = tile % plan_.bands * plan_.band_cells;
      box_[cut] = {first, std::min(first + plan_.band_cells, plan_.axes[cut].extent)};
      int64_t source = tile / plan_.bands;
      for (int k = cut + 1; k < rank_; ++k) {
        const int64_t position = source % plan_.axes[k].extent;
        box_[k] = {position, position + 1};
        source /= plan_.axes[k].extent;
      }
      write_tile(source);
    }
  }

 private:
  static constexpr int64_t kChunk = 1024;

  // A term: a cell of the window, and the sum that it goes to. Or a step from one to the next.
  struct Term {
    int64_t sum, grad, std;

    Term moved(const Term& step, int64_t times) const {
      return {sum + step.sum * times, grad + step.grad * times, std + step.std * times};
    }
  };

  struct Run {
    int64_t count;
    Term step;
  };

  void write_tile(int64_t source) {
    const int cut = plan_.cut;
    const int64_t count = (box_[cut].end - box_[cut].begin) * plan_.sum_strides[cut];
    std::fill_n(sums_, count, Real{0});
    for_each_window(source, [&] { add_axis(rank_ - 1, {}); });
    char* dx = call_.source + source * call_.source_step;
    for (int k = cut; k < rank_; ++k) dx += box_[k].begin * plan_.axes[k].source_stride;
    const DType dtype = call_.source_dtype;
    if (!plan_.dense) return scatter(cut, dx, sums_);
    if (!streams_) return write_reals(dx, sums_, count, dtype);
    streamer_.seek(dx);
    if (dtype == dtype_of<Real>() && count * dtype.size >= kCacheLineBytes) {
      return streamer_.copy(reinterpret_cast<const char*>(sums_), count * dtype.size);
    }
    for (int64_t done = 0, cells; done < count; done += cells) {
      cells = std::min(count - done, kStreamPieceBytes / dtype.size);
      write_reals(streamer_.piece(), sums_ + done, cells, dtype);
      streamer_.commit(cells * dtype.size);
    }
  }

  void scatter(int k, char* dx, const Real* sums) const {
    const int64_t count = box_[k].end - box_[k].begin;
    const int64_t stride = plan_.axes[k].source_stride;
    const DType dtype = call_.source_dtype;
    if (k == 0 && stride == dtype.size) return write_reals(dx, sums, count, dtype);
    for (int64_t j = 0; j < count; ++j) {
      k == 0 ? write_real(dx + j * stride, sums[j], dtype)
             : scatter(k - 1, dx + j * stride, sums + j * plan_.sum_strides[k]);
    }
  }

  // Calls visit(first term, run) for the window's cells along an axis that read the box. grad is
  // always read forwards.
  template <class Visit>
  PYOPS_INLINE void for_each_run(int k, Term place, Visit visit) const {
    const CropAxis& axis = plan_.axes[k];
    const AxisWindow& window = along_[k];
    const auto [low, high] = box_[k];
    const int64_t sum_stride = plan_.sum_strides[k];
    for (int64_t cell = 0, cells; cell < window.length; cell += cells) {
      const auto [count, source, step, fill] = window.segment_at(cell);
      cells = std::min(count, window.length - cell);
      if (fill || (step == 0 && (source < low || source >= high))) continue;
      const int64_t begin = std::max<int64_t>(step == 0  ? 0
                                              : step > 0 ? low - source
                                                         : source - high + 1,
                                              0);
      const int64_t end = std::min(step == 0  ? cells
                                   : step > 0 ? high - source
                                              : source - low + 1,
                                   cells);
      if (begin >= end) continue;
      const int64_t first = window.flipped ? end - 1 : begin;
      const int64_t position = window.flipped ? window.length - 1 - cell - first : cell + first;
      visit(
          Term{place.sum + (source + first * step - low) * sum_stride,
               place.grad + position * axis.window_stride, place.std + position * axis.std_stride},
          Run{end - begin,
              {(window.flipped ? -step : step) * sum_stride, axis.window_stride, axis.std_stride}});
    }
  }

  void add_axis(int k, Term place) {
    for_each_run(k, place, [&](Term first, Run outer) {
      if (k > 1) {
        for (int64_t j = 0; j < outer.count; ++j) add_axis(k - 1, first.moved(outer.step, j));
      } else {
        for_each_run(0, first, [&](Term corner, Run inner) { add_block(corner, outer, inner); });
      }
    });
  }

  void add_block(Term corner, Run outer, Run inner) {
    const Term passed = Term{}.moved(inner.step, inner.count);
    if (passed.sum == outer.step.sum && passed.grad == outer.step.grad &&
        passed.std == outer.step.std) {
      inner.count *= std::exchange(outer.count, 1);
    }
    if (inner.count < 8 && inner.count < outer.count) std::swap(inner, outer);
    for (int64_t row = 0; row < outer.count; ++row) {
      const Term first = corner.moved(outer.step, row);
      for (int64_t done = 0; done < inner.count; done += kChunk) {
        add_run(first.moved(inner.step, done), inner.step, std::min(kChunk, inner.count - done));
      }
    }
  }

  PYOPS_INLINE void add_run(Term first, Term step, int64_t count) {
    const Real* __restrict const terms = read_terms(first, step, count);
    Real* __restrict const sums = sums_ + first.sum;
    if (step.sum == 1) {
      for (int64_t k = 0; k < count; ++k) sums[k] += terms[k];
    } else if (step.sum == -1) {
      for (int64_t k = 0; k < count; ++k) sums[-k] += terms[k];
    } else {
      for (int64_t k = 0; k < count; ++k) sums[k * step.sum] += terms[k];
    }
  }

  PYOPS_INLINE const Real* read_terms(Term first, Term step, int64_t count) {
    const DType dtype = call_.window_dtype;
    const char* const grad = grad_ + first.grad;
    const bool usual =
        !dtype.swapped && (reinterpret_cast<uintptr_t>(grad) & (dtype.size - 1)) == 0;
    if (usual && step.grad == dtype.size) {
      prefetch(grad, kPrefetchBytes, count * dtype.size);
      if (dtype == dtype_of<Real>() && !call_.normalises)
        return reinterpret_cast<const Real*>(grad);
      read_numbers(terms_, grad, count, dtype);
    } else if (dtype.swapped) {
      for (int64_t k = 0; k < count; ++k) {
        terms_[k] = read_real(grad + k * step.grad, dtype);
      }
    } else {
      visit_float(dtype, [&](auto tag) {
        using T = typename decltype(tag)::type;
        for (int64_t k = 0; k < count; ++k)
          terms_[k] = cast_cell<Real>(load<T>(grad + k * step.grad));
      });
    }
    if (call_.normalises) divide_terms(std_ + first.std, step.std, count);
    return terms_;
  }

  void divide_terms(const char* cell, int64_t step, int64_t count) {
    if (step == 0) {
      const Real std = call_.std.real<Real>(cell);
      for (int64_t k = 0; k < count; ++k) terms_[k] /= std;
    } else {
      for (int64_t k = 0; k < count; ++k) terms_[k] /= call_.std.real<Real>(cell + k * step);
    }
  }

  const bool streams_;
  Streamer streamer_;
  alignas(kCacheLineBytes) Real terms_[kChunk];
  alignas(kCacheLineBytes) Real sums_[kSumTileBytes / sizeof(Real)];
};

}  // namespace

void sum_crop_tiles(const CropSumTiles& tiles, const CropCall& call, const Groups& groups,
                    int64_t begin, int64_t end, bool streams) {
  if (call.source_dtype.size == 8) {
    Summer<double>(tiles, call, groups, streams).write_tiles(begin, end);
  } else {
    Summer<float>(tiles, call, groups, streams).write_tiles(begin, end);
  }
}

}  // namespace pyops::cpu::PYOPS_ISA

// The maxima, minima and means of lines.

#include "cpu/cursor.h"
#include "cpu/kernels/bytes.h"
#include "cpu/lines.h"

namespace pyops::cpu::PYOPS_ISA {
namespace {

// Merges one cell into each state.
template <class Reducer>
PYOPS_INLINE void merge_cells(const Reducer reducer, typename Reducer::State* __restrict states,
                              const char* __restrict cells, int64_t stride, int64_t count) {
  using Cell = typename Reducer::Cell;
  const auto merge = [&](int64_t k, int64_t step) {
    states[k] = Reducer::merge(states[k], reducer.of(load<Cell>(cells + k * step)));
  };
  if (stride == sizeof(Cell)) {
    for (int64_t k = 0; k < count; ++k) merge(k, sizeof(Cell));
  } else {
    for (int64_t k = 0; k < count; ++k) merge(k, stride);
  }
}

template <class Reducer>
void reduce_as(const Statistic& statistic, const Walk& lines, const char* first, int64_t line,
               int64_t count, int64_t begin, int64_t end, typename Reducer::State* states) {
  using Cell = typename Reducer::Cell;
  using State = typename Reducer::State;
  const Reducer reducer(statistic);
  const int64_t stride = statistic.stride;
  const bool side_by_side = lie_side_by_side(lines, stride);
  Cursor cursor(lines, line);
  for (int64_t done = 0, run; done < count; done += run, cursor.advance(run)) {
    const char* const cells = first + cursor.offset() + statistic.first;
    run = side_by_side ? std::min(count - done, cursor.run()) : 1;
    if (run > 1) {
      for (int64_t k = begin; k < end; ++k) {
        merge_cells(reducer, states + done, cells + k * stride, cursor.stride(), run);
      }
      continue;
    }
    // A line is folded into lanes first, so that the merges fill vectors.
    constexpr int64_t kLanes = 128 / sizeof(State);
    State total = 0;
    int64_t k = begin;
    if (end - begin >= kLanes) {
      State lanes[kLanes] = {};
      for (; k + kLanes <= end; k += kLanes) {
        prefetch(cells + k * stride, kPrefetchBytes, kLanes * sizeof(Cell));
        merge_cells(reducer, lanes, cells + k * stride, stride, kLanes);
      }
      for (const State lane : lanes) total = Reducer::merge(total, lane);
    }
    for (; k < end; ++k) total = Reducer::merge(total, reducer.of(load<Cell>(cells + k * stride)));
    states[done] = total;
  }
}

}  // namespace

void reduce_lines(const Statistic& statistic, const Walk& lines, const char* first, int64_t line,
                  int64_t count, int64_t begin, int64_t end, void* states) {
  visit_reducer(statistic, [&](auto tag) {
    using Reducer = typename decltype(tag)::type;
    reduce_as<Reducer>(statistic, lines, first, line, count, begin, end,
                       static_cast<typename Reducer::State*>(states));
  });
}

}  // namespace pyops::cpu::PYOPS_ISA

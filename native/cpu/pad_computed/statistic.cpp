// Cuts a statistic into tasks by its layout alone, so that threads do not change any sum's order.

#include <algorithm>
#include <vector>

#include "cpu/pad_computed/pad_computed.h"
#include "cpu/pad_computed/tuning.h"
#include "cpu/runtime/pool.h"

namespace pyops::cpu {
namespace {

template <class Reducer>
void reduce(const Statistic& statistic, const Walk& lines, char* first) {
  using State = typename Reducer::State;
  const auto kernel = PYOPS_ACTIVE_KERNEL(reduce_lines);
  const int64_t cells = std::max<int64_t>(statistic.count, 1);
  const int64_t tile = lie_side_by_side(lines, statistic.stride)
                           ? kLinesPerTile
                           : std::clamp<int64_t>(kSliceCells / cells, 1, kLinesPerTile);
  const int64_t tiles = divide_up(lines.count, tile);
  const int64_t slices =
      std::max<int64_t>(std::min(lines.count * cells / kSliceCells, kStatisticTasks) / tiles, 1);
  const int64_t slice_cells = divide_up(cells, slices);

  std::vector<State> partial(slices > 1 ? slices * lines.count : 0);
  const int64_t bytes = lines.count * cells * statistic.dtype.size;
  parallel_for(tiles * slices, bytes, [&](int64_t begin, int64_t end) {
    State states[kLinesPerTile];
    ReadAhead nothing;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t slice = task / tiles;
      const int64_t line = task % tiles * tile;
      const int64_t count = std::min(lines.count - line, tile);
      std::fill_n(states, count, State{0});
      kernel(statistic, lines, first, line, count, slice * slice_cells,
             std::min((slice + 1) * slice_cells, statistic.count), states, nothing);
      if (slices == 1) write_results<Reducer>(statistic, lines, first, line, count, states);
      if (slices > 1) std::copy_n(states, count, &partial[slice * lines.count + line]);
    }
  });
  if (slices == 1) return;
  merge_slices<Reducer>(partial.data(), slices, lines.count);
  write_results<Reducer>(statistic, lines, first, 0, lines.count, partial.data());
}

}  // namespace

void run_lines(const Statistic& statistic, const Walk& lines, char* first) {
  if (statistic.rule == Statistic::median) return find_medians(statistic, lines, first);
  visit_reducer(statistic,
                [&](auto tag) { reduce<typename decltype(tag)::type>(statistic, lines, first); });
}

}  // namespace pyops::cpu

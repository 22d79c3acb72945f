// The maxima, minima and means of lines. A few long lines are cut into slices, whose states a
// second launch merges in a fixed order.

#include <algorithm>

#include "cuda/pad_computed/plan.h"
#include "cuda/pad_computed/teams.cuh"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "pad_computed.statistic"};

struct StatisticArgs {
  Statistic statistic;
  char* first;
  char* partial;  // [slice][line]
  int64_t line_count;
  int64_t slice_cells;
  uint32_t tiles;
  uint32_t slices;
  int reads_partial;
  Teams teams;
  DeviceWalk lines;
};

template <class Reducer>
__global__ void __launch_bounds__(kBlockThreads)
    reduce_lines(const __grid_constant__ StatisticArgs args) {
  using State = typename Reducer::State;
  __shared__ State states[kBlockThreads];
  const Statistic& statistic = args.statistic;
  const Reducer reducer(statistic);
  const Teams teams = args.teams;
  const int64_t slice = blockIdx.x / args.tiles;
  const int64_t line = int64_t{blockIdx.x % args.tiles} * teams.per_block + teams.team();
  const bool has_line = line < args.line_count;
  char* const start = args.first + args.lines.offset_of(line);
  State* const partial = reinterpret_cast<State*>(args.partial) + line;

  State state = 0;
  if (has_line && args.reads_partial) {
#pragma unroll 2
    for (uint32_t k = teams.member(); k < args.slices; k += teams.members) {
      state = Reducer::merge(state, partial[k * args.line_count]);
    }
  } else if (has_line) {
    teams.for_cells<typename Reducer::Cell>(
        start + statistic.first, statistic.stride, slice * args.slice_cells,
        min((slice + 1) * args.slice_cells, statistic.count),
        [&](auto cell) { state = Reducer::merge(state, reducer.of(cell)); });
  }
  const uint32_t member = teams.member();
#pragma unroll 1
  for (uint32_t half = teams.members / 2; half > 0; half /= 2) {
    if (member >= half && member < 2 * half) states[threadIdx.x] = state;
    __syncthreads();
    if (member < half)
      state = Reducer::merge(state, states[threadIdx.x + half * teams.member_step()]);
  }
  if (!has_line || member != 0) return;
  if (args.slices > 1 && !args.reads_partial) {
    partial[slice * args.line_count] = state;
  } else {
    statistic.write(start, reducer.result(state));
  }
}

class StatisticLauncher final : public Kernel {
 public:
  StatisticLauncher(const Statistic& statistic, const Walk& lines) {
    const int64_t cells = std::max<int64_t>(statistic.count, 1);
    Teams& teams = args_.teams;
    teams.side_by_side = lie_side_by_side(lines, statistic.stride);
    const uint32_t fewest_teams =
        teams.side_by_side ? power_of_two_for(lines.count, kWarpThreads) : 1;
    teams.members =
        power_of_two_for(cells / kStatisticTermsPerThread, kBlockThreads / fewest_teams);
    teams.per_block = kBlockThreads / teams.members;
    tiles_ = divide_up(lines.count, teams.per_block);
    args_.statistic = statistic;
    args_.line_count = lines.count;
    args_.tiles = tiles_;
    args_.slices = std::max<int64_t>(
        std::min(kBlocksToFillDevice / tiles_, cells / (teams.members * kStatisticTermsPerThread)),
        1);
    args_.slice_cells = divide_up(cells, args_.slices);
    args_.lines = DeviceWalk(lines);
    visit_reducer(statistic, [&](auto tag) {
      using Reducer = typename decltype(tag)::type;
      kernel_ = reduce_lines<Reducer>;
      if (args_.slices > 1) scratch_ = args_.slices * lines.count * sizeof(typename Reducer::State);
    });
    kName.choose();
  }

  int64_t scratch_size(bool) const override { return scratch_; }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    args_.lines.require_fit();
    StatisticArgs args = args_;
    args.first = operands[0];
    args.partial = static_cast<char*>(context.scratch);
    launch(kernel_, {tiles_ * args.slices, kBlockThreads}, context.stream, args);
    if (args.slices == 1) return;
    args.reads_partial = true;
    launch(kernel_, {tiles_, kBlockThreads}, context.stream, args);
  }

 private:
  StatisticArgs args_{};
  int64_t tiles_;
  int64_t scratch_ = 0;
  void (*kernel_)(StatisticArgs);
};

}  // namespace

KernelPointer plan_lines(const Statistic& statistic, const Walk& lines) {
  if (statistic.rule == Statistic::median) return plan_medians(statistic, lines);
  return std::make_unique<StatisticLauncher>(statistic, lines);
}

}  // namespace pyops::cuda

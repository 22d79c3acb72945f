// Rolls many small planes that share their shifts, each by the same shuffles.

#include "cpu/runtime/pool.h"
#include "cpu/runtime/shuffle.h"
#include "cpu/sequences/tasks.h"
#include "cpu/sequences/tuning.h"

namespace pyops::cpu::PYOPS_ISA {

void roll_planes(const SequencePlan& plan, const SequenceArrays& arrays) {
  const int64_t item = plan.layout.item, planes = plan.layout.axes.back().extent;
  const int64_t bytes = plan.layout.axes.back().out_stride;
  SampleIntegers shifts = plan.layout.options.lengths.values;
  shifts.data = arrays.per_sample;
  HostStarts none{};
  std::vector<ByteSource> sources;
  sources.reserve(bytes);
  for (int64_t position = 0; position * item < bytes;) {
    const auto piece = plan.map.piece_at<SequenceRule::roll>(position, shifts, none);
    const int64_t end = piece.source + piece.count * item;
    for (int64_t at = piece.source; at < end; ++at) sources.push_back({at, false});
    position += piece.count;
  }

  const int64_t group = divide_up(kPlaneGroupBytes, bytes), step = group * bytes;
  const auto run = [&](const ShuffleProgram& program, int64_t first, int64_t times, int64_t end) {
    const char no_fill[ShuffleStep::kBytes] = {};
    run_program<true>(program, arrays.out + first, step, arrays.in + first, step, times, no_fill,
                      arrays.out + end, arrays.in + end, kPrefetchBytes);
  };
  const ShuffleProgram whole(sources, group, bytes, 1);
  parallel_for(planes / group, planes * bytes, [&](int64_t begin, int64_t end) {
    run(whole, begin * step, end - begin, end * step);
  });
  if (const int64_t rest = planes % group; rest > 0) {
    run({sources, rest, bytes, 1}, (planes - rest) * bytes, 1, planes * bytes);
  }
}

}  // namespace pyops::cpu::PYOPS_ISA

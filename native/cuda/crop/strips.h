#pragma once

// crop in strips. A run is the one or two innermost axes of the result, which are dense. A thread
// takes an aligned vector of a run, finds where its cells come from and what normalises them, and
// then steps along another axis, the walk, so that most of that work serves many vectors. Where
// there is no such axis it steps along the run.

#include <optional>

#include "common/crop/layout.h"
#include "core/divider.h"
#include "cuda/crop/tuning.h"
#include "cuda/crop/vectors.h"

namespace pyops::cuda {

// Positions are 32-bit, and the sum of a few extents must fit.
constexpr int64_t kMostStripCells = 1 << 28;

struct StripArgs {
  static constexpr int kMostOthers = 4;

  CropCall call;
  CropAxis inner, line;  // the run
  CropAxis walk;
  CropAxis others[kMostOthers];

  // A thread's number counts, from the fastest: near vectors, others[0], far vectors, phases,
  // bands, the remaining others, and windows. The phases of a band are its interleaved strips.
  Divider<uint32_t> window_threads, near_vectors, far_vectors, phases, bands;
  Divider<uint32_t> other_lengths[kMostOthers];
  Divider<uint32_t> inner_length;
  Divider<uint32_t> step;  // rows of the walk, or cells of the run
  int32_t line_step;       // what a step along the run adds to a position on the line
  int32_t steps;
  uint32_t skew_mask;  // these bits are 0 in the address of a run's first vector
  int32_t run_cells;
  int32_t other_count;
  uint32_t threads;
  int32_t block_windows;  // the most that one block has threads of
  bool computes;
  bool one_value;  // the mean and the std are each the same all along a run
  bool along_run;

  PYOPS_INLINE const CropAxis& axis(int k) const {
    return k == 0 ? inner : k == 1 ? line : k == 2 ? walk : others[k - 3];
  }
};

// `source_bits` and `window_bits` are the arrays' pointers, or-ed. The call has no pointers yet,
// and may have wider dtypes than the layout's. Gives nothing for a layout that strips do not serve.
std::optional<StripArgs> plan_strips(const CropLayout& layout, uint64_t source_bits,
                                     uint64_t window_bits);

void launch_strips(const StripArgs& args, void* stream);

// Calls visit(in, out) with a pair of sizes as integral constants, if there is a kernel for it.
template <int kIn = 1, int kOut = 1, class Visit>
bool visit_strip_sizes(int in, int out, Visit&& visit) {
  constexpr bool kMoves = kIn == kOut;
  if constexpr (kMoves || (kOut > 1 && kIn < 16 && kOut < 16 && kIn <= 2 * kOut)) {
    if (in == kIn && out == kOut) {
      return visit(std::integral_constant<int, kIn>{}, std::integral_constant<int, kOut>{}), true;
    }
  }
  if constexpr (kOut < 16) {
    return visit_strip_sizes<kIn, 2 * kOut>(in, out, visit);
  } else if constexpr (kIn < 16) {
    return visit_strip_sizes<2 * kIn, 1>(in, out, visit);
  } else {
    return false;
  }
}

}  // namespace pyops::cuda

#pragma once

// crop in strips. A run is the one or two innermost axes of the result, which are dense. A thread
// takes an aligned vector of a run, finds where its cells come from and what normalises them, and
// then steps along another axis, the walk, so that most of that work serves many vectors. Where
// there is no such axis it steps along the run. Threads share nothing, so a host can run them too.

#include <optional>

#include "core/crop_layout.h"
#include "core/divider.h"
#include "cuda/per_sample/crop_tuning.h"
#include "cuda/per_sample/crop_vectors.h"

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
  int32_t run_cells;
  int32_t other_count;
  uint32_t threads;
  bool computes;
  bool along_run;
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

// Finds the source of a position in any mode, with no branch.
struct Fold {
  int32_t start;
  int32_t last;
  int32_t mirror;
  uint32_t period;
  uint32_t inverse = 0;  // of the period, in 32 binary places
  uint32_t limit;        // the constant is at positions above this, as unsigned numbers
  int64_t stride;

  // Moves `source` to cell 0.
  PYOPS_INLINE Fold(const AxisWindow& given, const char*& source) {
    AxisWindow window = given.forwards();
    // A window that does not repeat sees no more of the source than its own length.
    const int64_t spare = window.period == 0 ? window.extent - window.length : 0;
    if (spare > 0) {
      const int64_t skipped = window.start < 0 ? 0 : window.start < spare ? window.start : spare;
      window.origin += skipped * window.stride;
      window.start -= skipped;
      window.extent = window.length;
    }
    source += window.origin;
    stride = window.stride;
    start = window.start;
    last = window.extent - 1;
    period = window.period;
    if (period != 0) inverse = UINT32_MAX / period;
    mirror = window.mode == Mode::reflect     ? 2 * last
             : window.mode == Mode::symmetric ? 2 * last + 1
                                              : INT32_MAX;
    limit = window.mode == Mode::constant ? last : UINT32_MAX;
  }

  PYOPS_INLINE bool is_constant(int32_t cell) const { return uint32_t(start + cell) > limit; }

  // In constant mode it is the nearest cell. A cell outside the window has some source too.
  PYOPS_INLINE int32_t source_of(int32_t cell) const {
    uint32_t position = start + cell < 0 ? 0 : start + cell;
    position -= multiply_high(position, inverse) * period;
    const int32_t index = least(position, position - period);
    return least(least(index, mirror - index), last);
  }

  template <class T>
  static PYOPS_INLINE T least(T a, T b) {
    return a < b ? a : b;
  }
};

template <int kIn, int kOut, bool kAlongRun>
PYOPS_INLINE void crop_strip(const StripArgs& args, uint32_t thread) {
  using Cast = VectorCast<kIn, kOut>;
  constexpr int V = Cast::V;
  constexpr int U = kStripBatch;
  constexpr uint32_t kAllCells = (1 << V) - 1;
  const CropCall& call = args.call;

  uint32_t window = thread;
  uint32_t rest = args.window_threads.split(window);
  uint32_t vector = args.near_vectors.split(rest);
  uint32_t position = args.other_lengths[0].split(rest);
  vector += args.far_vectors.split(rest) * args.near_vectors.divisor;
  const uint32_t phase = kAlongRun ? 0 : args.phases.split(rest);
  const int32_t begin = args.bands.split(rest) * args.steps * args.step.divisor + phase;

  const int64_t index = call.source_of(window);
  const char* source = call.source_at(index);
  CropPlace place(call, window);
  uint32_t outside = 0;
  for (int k = 0; k < args.other_count; ++k) {
    if (k > 0) position = args.other_lengths[k].split(rest);
    const Fold fold(call.along(args.others[k], window, index), source);
    source += fold.source_of(position) * fold.stride;
    if (fold.is_constant(position)) outside = kAllCells;
    place.move(args.others[k], position);
  }

  // Steps keep the alignment, so every vector of the strip begins at the same cell of its run.
  place.out += begin * (kAlongRun ? kOut : args.walk.window_stride);
  const int32_t skew = reinterpret_cast<uintptr_t>(place.out) % (V * kOut) / kOut;
  char* const out = place.out + (int32_t(vector * V) - skew) * int64_t{kOut};
  const int32_t first = vector * V - skew + (kAlongRun ? begin : 0);
  const int32_t left = kAlongRun ? args.run_cells - first : int32_t(args.walk.length) - begin;
  if (left <= 0 || first >= args.run_cells) return;
  const int steps = Fold::least<int>(args.steps, args.step.quotient(left - 1) + 1);

  const Fold inner(call.along(args.inner, window, index), source);
  const Fold line(call.along(args.line, window, index), source);
  const Fold walk = kAlongRun ? line : Fold(call.along(args.walk, window, index), source);
  int32_t offsets[V];
  int32_t on_line[V];
  int32_t on_inner[V];
  PYOPS_UNROLL
  for (int j = 0; j < V; ++j) {
    // Adding V lines keeps the number from being negative.
    uint32_t cell = first + j + V * args.inner_length.divisor;
    on_inner[j] = args.inner_length.split(cell);
    on_line[j] = cell - V;
    offsets[j] = on_inner[j] * int32_t(inner.stride);
  }
  if (args.inner.cropped()) {
    PYOPS_UNROLL
    for (int j = 0; j < V; ++j) {
      offsets[j] = inner.source_of(on_inner[j]) * int32_t(inner.stride);
      outside |= inner.is_constant(on_inner[j]) << j;
    }
  }
  if constexpr (!kAlongRun) {
    PYOPS_UNROLL
    for (int j = 0; j < V; ++j) {
      offsets[j] += line.source_of(on_line[j]) * int32_t(line.stride);
      outside |= line.is_constant(on_line[j]) << j;
    }
  }

  const auto value_offset = [&](int j, int32_t inner_stride, int32_t line_stride) {
    const int32_t cell =
        on_line[j] < 0 ? 0 : Fold::least<int32_t>(on_line[j], args.line.length - 1);
    return on_inner[j] * inner_stride + cell * line_stride;
  };
  Cast cast;
  if (Cast::kMayCompute && call.normalises) {
    using Real = typename Cast::Real;
    Real std[V];
    read_values(call.mean, cast.mean, [&](int j) {
      return place.mean + value_offset(j, args.inner.mean_stride, args.line.mean_stride);
    });
    read_values(call.std, std, [&](int j) {
      return place.std + value_offset(j, args.inner.std_stride, args.line.std_stride);
    });
    PYOPS_UNROLL
    for (int j = 0; j < V; ++j) cast.std.set(j, std[j]);
  }
  typename Cast::Vector constant[1] = {};
  const int32_t walk_step = kAlongRun ? args.line_step : args.step.divisor;
  if (outside != 0 || walk.is_constant(kAlongRun ? on_line[0] : begin) ||
      walk.is_constant((kAlongRun ? on_line[V - 1] : begin) + (steps - 1) * walk_step)) {
    CellBits<kIn> cells[1][V];
    PYOPS_UNROLL
    for (int j = 0; j < V; ++j) {
      const int32_t at = value_offset(j, args.inner.constant_stride, args.line.constant_stride);
      cells[0][j] = *reinterpret_cast<const CellBits<kIn>*>(place.constant + at);
    }
    cast(call, args.computes, constant, cells);
  }

  const int64_t out_step = args.step.divisor * (kAlongRun ? kOut : args.walk.window_stride);
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int done = 0; done < steps; done += U) {
    CellBits<kIn> cells[U][V];
    uint32_t constants[U];
    PYOPS_UNROLL
    for (int u = 0; u < U; ++u) {
      const int32_t walked = Fold::least(done + u, steps - 1) * walk_step;
      if constexpr (kAlongRun) {
        constants[u] = outside;
        PYOPS_UNROLL
        for (int j = 0; j < V; ++j) {
          const int32_t offset = line.source_of(on_line[j] + walked) * int32_t(line.stride);
          cells[u][j] = load_cell<kIn>(source + (offset + offsets[j]));
          constants[u] |= line.is_constant(on_line[j] + walked) << j;
        }
      } else {
        const char* const row = source + walk.source_of(begin + walked) * walk.stride;
        PYOPS_UNROLL
        for (int j = 0; j < V; ++j) cells[u][j] = load_cell<kIn>(row + offsets[j]);
        constants[u] = walk.is_constant(begin + walked) ? kAllCells : outside;
      }
    }
    typename Cast::Vector vectors[U];
    cast(call, args.computes, vectors, cells);
    PYOPS_UNROLL
    for (int u = 0; u < U; ++u) {
      if (done + u >= steps) break;
      if (constants[u] != 0) vectors[u].blend(constant[0], constants[u]);
      const int32_t cell = first + (kAlongRun ? (done + u) * args.step.divisor : 0);
      vectors[u].store(out + (done + u) * out_step, cell, args.run_cells);
    }
  }
}

}  // namespace pyops::cuda

#include "cuda/per_sample/crop_strips.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/tuning.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {
namespace {

// Finds the source of a position in any mode, with no branch.
struct Fold {
  int32_t start;
  int32_t last;
  int32_t mirror;
  uint32_t period;
  uint32_t inverse;  // of the period, in 32 binary places
  uint32_t limit;    // the constant is at positions above this, as unsigned numbers
  int64_t stride;
  int64_t origin;  // the offset of cell 0

  Fold() = default;

  PYOPS_INLINE explicit Fold(const AxisWindow& given) {
    AxisWindow window = given.forwards();
    // A window that does not repeat sees no more of the source than its own length.
    const int64_t spare = window.period == 0 ? window.extent - window.length : 0;
    if (spare > 0) {
      const int64_t skipped = window.start < 0 ? 0 : window.start < spare ? window.start : spare;
      window.origin += skipped * window.stride;
      window.start -= skipped;
      window.extent = window.length;
    }
    origin = window.origin;
    stride = window.stride;
    start = window.start;
    last = window.extent - 1;
    period = window.period;
    inverse = period != 0 ? UINT32_MAX / period : 0;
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
    const int32_t index = lesser(position, position - period);
    return lesser(lesser(index, mirror - index), last);
  }
};

// A window's folds are those of the inner axis, the line, the walk and the others.
constexpr int kRunFolds = 3;

// A thread for each fold of the block's windows finds it. That is most of the work before a strip,
// which every warp would otherwise repeat. The inner axis's origin also holds the source's address.
__device__ __forceinline__ void find_folds(const StripArgs& args, uint32_t first_window,
                                           Fold* folds) {
  const CropCall& call = args.call;
  const uint32_t each = kRunFolds + args.other_count;
  const uint32_t windows = min(uint32_t(call.window_count) - first_window, args.block_windows);
#pragma unroll 1
  for (uint32_t k = threadIdx.x; k < windows * each; k += kStripThreads) {
    const uint32_t window = first_window + k / each;
    const int64_t index = call.source_of(window);
    Fold fold(call.along(args.axis(k % each), window, index));
    if (k % each == 0) fold.origin += reinterpret_cast<int64_t>(call.source_at(index));
    folds[k] = fold;
  }
  __syncthreads();
}

template <int kIn, int kOut, bool kAlongRun, bool kOneValue>
__global__ void __launch_bounds__(kStripThreads, kOneValue ? kStripBlocks : kStripBlocksWithValues)
    crop_strips(const __grid_constant__ StripArgs args) {
  using Cast = VectorCast<kIn, kOut, kOneValue>;
  constexpr int V = Cast::V;
  constexpr int U = kStripBatch;
  constexpr uint32_t kAllCells = (1 << V) - 1;
  const CropCall& call = args.call;

  extern __shared__ Fold block_folds[];
  const uint32_t first_window = args.window_threads.quotient(blockIdx.x * kStripThreads);
  find_folds(args, first_window, block_folds);
  uint32_t window = blockIdx.x * kStripThreads + threadIdx.x;
  if (window >= args.threads) return;
  uint32_t rest = args.window_threads.split(window);
  uint32_t vector = args.near_vectors.split(rest);
  uint32_t position = args.other_lengths[0].split(rest);
  vector += args.far_vectors.split(rest) * args.near_vectors.divisor;
  const uint32_t phase = kAlongRun ? 0 : args.phases.split(rest);
  const int32_t begin = args.bands.split(rest) * args.steps * args.step.divisor + phase;

  const Fold* const folds = block_folds + (window - first_window) * (kRunFolds + args.other_count);
  const Fold &inner = folds[0], &line = folds[1];
  const Fold walk = folds[kAlongRun ? 1 : 2];
  int64_t address = inner.origin + line.origin + (kAlongRun ? 0 : walk.origin);
  CropPlace place(call, window);
  uint32_t outside = 0;
#pragma unroll 1
  for (int k = 0; k < args.other_count; ++k) {
    if (k > 0) position = args.other_lengths[k].split(rest);
    const Fold& fold = folds[kRunFolds + k];
    address += fold.origin + fold.source_of(position) * fold.stride;
    if (fold.is_constant(position)) outside = kAllCells;
    place.move(args.others[k], position);
  }
  // Offsets from here are unsigned, which saves an instruction or a register for each.
  constexpr uint32_t kBias = 1u << 31;
  const char* const source = reinterpret_cast<const char*>(address - kBias);

  // Steps keep the alignment, so every vector of the strip begins at the same cell of its run.
  place.out += begin * (kAlongRun ? kOut : args.walk.window_stride);
  const int32_t skew = (reinterpret_cast<uintptr_t>(place.out) & args.skew_mask) / kOut;
  char* out = place.out + (int32_t(vector * V) - skew) * int64_t{kOut};
  const int32_t first = vector * V - skew + (kAlongRun ? begin : 0);
  const int32_t left = kAlongRun ? args.run_cells - first : int32_t(args.walk.length) - begin;
  if (left <= 0 || first >= args.run_cells) return;
  const int steps = min(args.steps, int(args.step.quotient(left - 1) + 1));

  const int32_t inner_stride = inner.stride, line_stride = line.stride;
  uint32_t offsets[V];
  int32_t on_line[V];
  int32_t on_inner[V];
#pragma unroll
  for (int j = 0; j < V; ++j) {
    // Adding some lines keeps the number from being negative.
    uint32_t cell = first + j + kSectorBytes * args.inner_length.divisor;
    on_inner[j] = args.inner_length.split(cell);
    on_line[j] = cell - kSectorBytes;
    offsets[j] = kBias + on_inner[j] * inner_stride;
  }
  if (args.inner.cropped()) {
#pragma unroll
    for (int j = 0; j < V; ++j) {
      offsets[j] = kBias + inner.source_of(on_inner[j]) * inner_stride;
      outside |= inner.is_constant(on_inner[j]) << j;
    }
  }
  if constexpr (!kAlongRun) {
#pragma unroll
    for (int j = 0; j < V; ++j) {
      offsets[j] += line.source_of(on_line[j]) * line_stride;
      outside |= line.is_constant(on_line[j]) << j;
    }
  }

  const auto value_offset = [&](int j, int32_t inner_step, int32_t line_step) {
    const int32_t cell = max(0, min(on_line[j], int32_t(args.line.length - 1)));
    return on_inner[j] * inner_step + cell * line_step;
  };
  Cast cast;
  if (Cast::kMayCompute && call.normalises) {
    const CropAxis &a = args.inner, &b = args.line;
    cast.read(
        call,
        [&](int j) {
          return place.mean + (kOneValue ? 0 : value_offset(j, a.mean_stride, b.mean_stride));
        },
        [&](int j) {
          return place.std + (kOneValue ? 0 : value_offset(j, a.std_stride, b.std_stride));
        });
  }
  typename Cast::Vector constant[1] = {};
  const int32_t walk_step = kAlongRun ? args.line_step : args.step.divisor;
  const bool meets_constant =
      outside != 0 || walk.is_constant(kAlongRun ? on_line[0] : begin) ||
      walk.is_constant((kAlongRun ? on_line[V - 1] : begin) + (steps - 1) * walk_step);
  if (meets_constant) {
    CellBits<kIn> cells[1][V];
#pragma unroll
    for (int j = 0; j < V; ++j) {
      const int32_t at = value_offset(j, args.inner.constant_stride, args.line.constant_stride);
      cells[0][j] = *reinterpret_cast<const CellBits<kIn>*>(place.constant + at);
    }
    cast(call, args.computes, constant, cells);
  }

  // Steps past the strip's end read its last cells again.
  const auto walked = [&](int step) { return min(step, steps - 1) * walk_step; };
  const char* rows[U];
  const auto find_rows = [&](int done) {
#pragma unroll
    for (int u = 0; u < U; ++u) {
      rows[u] = source + (kAlongRun ? walk.source_of(on_line[0] + walked(done + u)) * line_stride
                                    : walk.source_of(begin + walked(done + u)) * walk.stride);
    }
  };
  if constexpr (!kAlongRun) find_rows(0);

  const int32_t run_step = kAlongRun ? args.step.divisor : 0;
  const int64_t out_step = args.step.divisor * (kAlongRun ? kOut : args.walk.window_stride);
#pragma unroll 1
  for (int done = 0; done < steps; done += U, out += U * out_step) {
    CellBits<kIn> cells[U][V];
#pragma unroll
    for (int u = 0; u < U; ++u) {
#pragma unroll
      for (int j = 0; j < V; ++j) {
        if constexpr (kAlongRun) {
          const int32_t on_source = walk.source_of(on_line[j] + walked(done + u));
          cells[u][j] = load_cell<kIn>(source + (on_source * line_stride + offsets[j]));
        } else {
          cells[u][j] = load_cell<kIn>(rows[u] + offsets[j]);
        }
      }
    }
    if (done + U < steps) {
      find_rows(done + U);
#pragma unroll
      for (int u = 0; kIn <= kPrefetchedCellBytes && u < U; ++u) {
        prefetch_to_l2(rows[u] + offsets[0]);
      }
    }
    typename Cast::Vector vectors[U];
    cast(call, args.computes, vectors, cells);
    if (meets_constant) {
#pragma unroll
      for (int u = 0; u < U; ++u) {
        const int32_t ahead = (done + u) * walk_step;
        uint32_t constants = !kAlongRun && walk.is_constant(begin + ahead) ? kAllCells : outside;
#pragma unroll
        for (int j = 0; kAlongRun && j < V; ++j) {
          constants |= walk.is_constant(on_line[j] + ahead) << j;
        }
        if (constants != 0) vectors[u].blend(constant[0], constants);
      }
    }
    const int32_t at = first + done * run_step;
    if (done + U <= steps && at >= 0 && at + (U - 1) * run_step + V <= args.run_cells) {
#pragma unroll
      for (int u = 0; u < U; ++u) vectors[u].store(out + u * out_step);
      continue;
    }
#pragma unroll
    for (int u = 0; u < U; ++u) {
      if (done + u < steps) vectors[u].store(out + u * out_step, at + u * run_step, args.run_cells);
    }
  }
}

}  // namespace

void launch_strips(const StripArgs& args, void* stream) {
  const Grid grid{divide_up(args.threads, kStripThreads), kStripThreads,
                  args.block_windows * (kRunFolds + args.other_count) * int64_t{sizeof(Fold)}};
  visit_strip_sizes(args.call.source_dtype.size, args.call.window_dtype.size,
                    [&](auto in, auto out) {
                      constexpr int kIn = decltype(in)::value;
                      constexpr int kOut = decltype(out)::value;
                      constexpr bool kNeverComputes = !VectorCast<kIn, kOut, true>::kMayCompute;
                      launch(args.along_run   ? crop_strips<kIn, kOut, true, kNeverComputes>
                             : args.one_value ? crop_strips<kIn, kOut, false, true>
                                              : crop_strips<kIn, kOut, false, kNeverComputes>,
                             grid, stream, args);
                    });
}

}  // namespace pyops::cuda

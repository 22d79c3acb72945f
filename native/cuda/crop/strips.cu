// The kernel of crop's strips. A block finds the windows of its threads, once. A thread owns one
// vector of a run in each of a few rows, which is its strip.

#include "cuda/crop/strips.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/tuning.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {
namespace {

// Finds the source of a position in any mode, with no branch.
struct Fold {
  int32_t start;
  IndexMap<int32_t>::Folded folded;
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
    folded = IndexMap<int32_t>{int32_t(window.extent), window.mode}.folded();
    period = window.period;
    inverse = period != 0 ? UINT32_MAX / period : 0;
    limit = window.mode == Mode::constant ? folded.last : UINT32_MAX;
  }

  PYOPS_INLINE bool is_constant(int32_t cell) const { return uint32_t(start + cell) > limit; }

  // In constant mode it is the nearest cell. A cell outside the window has some source too.
  PYOPS_INLINE int32_t source_of(int32_t cell) const {
    uint32_t position = start + cell < 0 ? 0 : start + cell;
    position -= multiply_high(position, inverse) * period;
    return folded.source_of(lesser(position, position - period));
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

// One thread's work. crop_strips below calls its steps in order.
template <int kIn, int kOut, bool kAlongRun, bool kOneValue>
class Strip {
  using Cast = VectorCast<kIn, kOut, kOneValue>;
  using Vector = typename Cast::Vector;
  static constexpr int V = Cast::V;
  static constexpr int U = kStripBatch;
  static constexpr uint32_t kAllCells = (1 << V) - 1;
  // Offsets from source_ are unsigned, which saves an instruction or a register for each.
  static constexpr uint32_t kBias = 1u << 31;

 public:
  __device__ __forceinline__ Strip(const StripArgs& args, uint32_t window, const Fold* folds)
      : args_(args), folds_(folds), walk_(folds[kAlongRun ? 1 : 2]), place_(args.call, window) {}

  // Finds the strip from the thread's number within its window. Returns false if it is empty.
  __device__ __forceinline__ bool locate(uint32_t rest) {
    uint32_t vector = args_.near_vectors.split(rest);
    uint32_t position = args_.other_lengths[0].split(rest);
    vector += args_.far_vectors.split(rest) * args_.near_vectors.divisor;
    const uint32_t phase = kAlongRun ? 0 : args_.phases.split(rest);
    begin_ = args_.bands.split(rest) * args_.steps * args_.step.divisor + phase;

    int64_t address = folds_[0].origin + folds_[1].origin + (kAlongRun ? 0 : walk_.origin);
#pragma unroll 1
    for (int k = 0; k < args_.other_count; ++k) {
      if (k > 0) position = args_.other_lengths[k].split(rest);
      const Fold& fold = folds_[kRunFolds + k];
      address += fold.origin + fold.source_of(position) * fold.stride;
      if (fold.is_constant(position)) outside_ = kAllCells;
      place_.move(args_.others[k], position);
    }
    source_ = reinterpret_cast<const char*>(address - kBias);

    // Steps keep the alignment, so every vector of the strip begins at the same cell of its run.
    place_.out += begin_ * (kAlongRun ? kOut : args_.walk.window_stride);
    const int32_t skew = (reinterpret_cast<uintptr_t>(place_.out) & args_.skew_mask) / kOut;
    out_ = place_.out + (int32_t(vector * V) - skew) * int64_t{kOut};
    first_ = vector * V - skew + (kAlongRun ? begin_ : 0);
    const int32_t left = kAlongRun ? args_.run_cells - first_ : int32_t(args_.walk.length) - begin_;
    if (left <= 0 || first_ >= args_.run_cells) return false;
    steps_ = min(args_.steps, int(args_.step.quotient(left - 1) + 1));
    return true;
  }

  // Finds each cell of the vector on the run's two axes, and its source within a row.
  __device__ __forceinline__ void find_sources() {
    const Fold &inner = folds_[0], &line = folds_[1];
    const int32_t inner_stride = inner.stride;
    line_stride_ = line.stride;
#pragma unroll
    for (int j = 0; j < V; ++j) {
      // Adding some lines keeps the number from being negative.
      uint32_t cell = first_ + j + kSectorBytes * args_.inner_length.divisor;
      on_inner_[j] = args_.inner_length.split(cell);
      on_line_[j] = cell - kSectorBytes;
      offsets_[j] = kBias + on_inner_[j] * inner_stride;
    }
    if (args_.inner.cropped()) {
#pragma unroll
      for (int j = 0; j < V; ++j) {
        offsets_[j] = kBias + inner.source_of(on_inner_[j]) * inner_stride;
        outside_ |= inner.is_constant(on_inner_[j]) << j;
      }
    }
    if constexpr (!kAlongRun) {
#pragma unroll
      for (int j = 0; j < V; ++j) {
        offsets_[j] += line.source_of(on_line_[j]) * line_stride_;
        outside_ |= line.is_constant(on_line_[j]) << j;
      }
    }
  }

  // Finds the rows of the U steps from `done` on, and asks for their cells.
  __device__ __forceinline__ void look_ahead(int done) {
#pragma unroll
    for (int u = 0; u < U; ++u) {
      rows_[u] =
          source_ + (kAlongRun ? walk_.source_of(on_line_[0] + walked(done + u)) * line_stride_
                               : walk_.source_of(begin_ + walked(done + u)) * walk_.stride);
      if (kIn <= kPrefetchedCellBytes) prefetch_to_l2(rows_[u] + offsets_[0]);
    }
  }

  __device__ __forceinline__ void read_mean_and_std() {
    if (!Cast::kMayCompute || !args_.call.normalises) return;
    const CropAxis &a = args_.inner, &b = args_.line;
    cast_.read(
        args_.call,
        [&](int j) {
          return place_.mean + (kOneValue ? 0 : value_offset(j, a.mean_stride, b.mean_stride));
        },
        [&](int j) {
          return place_.std + (kOneValue ? 0 : value_offset(j, a.std_stride, b.std_stride));
        });
  }

  // Converts a vector of the constant, if any cell of the strip takes that.
  __device__ __forceinline__ void read_constant() {
    meets_constant_ =
        outside_ != 0 || walk_.is_constant(kAlongRun ? on_line_[0] : begin_) ||
        walk_.is_constant((kAlongRun ? on_line_[V - 1] : begin_) + (steps_ - 1) * walk_step());
    if (!meets_constant_) return;
    cast_.constant(args_.call, args_.computes, constant_, [&](int j) {
      return place_.constant +
             value_offset(j, args_.inner.constant_stride, args_.line.constant_stride);
    });
  }

  // Takes U steps at a time, so that their loads are in flight together.
  __device__ __forceinline__ void write() {
#pragma unroll 1
    for (int done = 0; done < steps_; done += U, out_ += U * out_step()) {
      CellBits<kIn> cells[U][V];
      load(done, cells);
      if (done + U < steps_) look_ahead(done + U);
      Vector vectors[U];
      cast_(args_.call, args_.computes, vectors, cells);
      if (meets_constant_) blend_constant(done, vectors);
      store(done, vectors);
    }
  }

 private:
  __device__ __forceinline__ int32_t walk_step() const {
    return kAlongRun ? args_.line_step : args_.step.divisor;
  }

  __device__ __forceinline__ int64_t out_step() const {
    return args_.step.divisor * (kAlongRun ? kOut : args_.walk.window_stride);
  }

  // Steps past the strip's end read its last cells again.
  __device__ __forceinline__ int32_t walked(int step) const {
    return min(step, steps_ - 1) * walk_step();
  }

  // Of cell j, in an array that broadcasts to the result.
  __device__ __forceinline__ int32_t value_offset(int j, int32_t inner, int32_t line) const {
    return on_inner_[j] * inner + max(0, min(on_line_[j], int32_t(args_.line.length - 1))) * line;
  }

  __device__ __forceinline__ void load(int done, CellBits<kIn> (&cells)[U][V]) const {
#pragma unroll
    for (int u = 0; u < U; ++u) {
#pragma unroll
      for (int j = 0; j < V; ++j) {
        if constexpr (kAlongRun) {
          const int32_t on_source = walk_.source_of(on_line_[j] + walked(done + u));
          cells[u][j] = load_cell<kIn>(source_ + (on_source * line_stride_ + offsets_[j]));
        } else {
          cells[u][j] = load_cell<kIn>(rows_[u] + offsets_[j]);
        }
      }
    }
  }

  __device__ __forceinline__ void blend_constant(int done, Vector (&vectors)[U]) const {
#pragma unroll
    for (int u = 0; u < U; ++u) {
      const int32_t ahead = (done + u) * walk_step();
      uint32_t constants = !kAlongRun && walk_.is_constant(begin_ + ahead) ? kAllCells : outside_;
#pragma unroll
      for (int j = 0; kAlongRun && j < V; ++j) {
        constants |= walk_.is_constant(on_line_[j] + ahead) << j;
      }
      if (constants != 0) vectors[u].blend(constant_[0], constants);
    }
  }

  __device__ __forceinline__ void store(int done, const Vector (&vectors)[U]) const {
    const int32_t run_step = kAlongRun ? args_.step.divisor : 0;
    const int32_t at = first_ + done * run_step;
    if (done + U <= steps_ && at >= 0 && at + (U - 1) * run_step + V <= args_.run_cells) {
#pragma unroll
      for (int u = 0; u < U; ++u) vectors[u].store(out_ + u * out_step());
      return;
    }
#pragma unroll
    for (int u = 0; u < U; ++u) {
      if (done + u >= steps_) continue;
      vectors[u].store(out_ + u * out_step(), at + u * run_step, args_.run_cells);
    }
  }

  const StripArgs& args_;
  const Fold* const folds_;
  const Fold walk_;
  CropPlace place_;
  const char* source_;
  char* out_;
  int32_t begin_;  // the strip's first row, or its first cell of the run
  int32_t first_;  // the first vector's place in its run, which may be before the run
  int steps_;
  uint32_t outside_ = 0;  // a bit for each cell that takes the constant at every step
  bool meets_constant_;
  int32_t line_stride_;
  int32_t on_inner_[V], on_line_[V];
  uint32_t offsets_[V];
  const char* rows_[U];
  Cast cast_;
  Vector constant_[1] = {};
};

template <int kIn, int kOut, bool kAlongRun, bool kOneValue>
__global__ void __launch_bounds__(kStripThreads, kOneValue ? kStripBlocks : kStripBlocksWithValues)
    crop_strips(const __grid_constant__ StripArgs args) {
  extern __shared__ Fold block_folds[];
  const uint32_t first_window = args.window_threads.quotient(blockIdx.x * kStripThreads);
  find_folds(args, first_window, block_folds);
  uint32_t window = blockIdx.x * kStripThreads + threadIdx.x;
  if (window >= args.threads) return;
  const uint32_t number = args.window_threads.split(window);
  Strip<kIn, kOut, kAlongRun, kOneValue> strip(
      args, window, block_folds + (window - first_window) * (kRunFolds + args.other_count));
  if (!strip.locate(number)) return;
  strip.find_sources();
  strip.look_ahead(0);
  strip.read_mean_and_std();
  strip.read_constant();
  strip.write();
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

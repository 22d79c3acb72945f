// The gradient of pad for dense rows. The flat dx is cut into aligned 16-byte vectors. Most lie in
// a row with one source row: they take a wide load, and near the row's ends a few cells of its
// pads. The others sum their rows and sources in loops. A row may be a line of cells, such as
// pixels.

#include <algorithm>

#include "cuda/pad_grad/kernels.cuh"
#include "cuda/pad_grad/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kRowsName{Device::cuda, "pad_grad.rows"};
const KernelName kLinesName{Device::cuda, "pad_grad.lines"};
const KernelName kEndsName{Device::cuda, "pad_grad.ends"};

// Offsets and sizes count elements.
struct RowArgs {
  // A pad adds to the columns from `first` on: from position origin + slope * column, or in edge
  // mode from `terms` positions that begin at `origin`.
  struct Pad {
    int first;
    int columns;
    int origin;
    int terms;
  };

  char* dx;
  const char* grad;
  uint32_t count;
  uint32_t readable;  // offsets from 1 whose wide loads stay inside the gradient
  Divider<uint32_t> width;
  int before;
  int slope;
  Pad pads[2];
  FoldedAxis<int> wide;  // stands in for them if it has a period: they are wider than the row
  Divider<uint32_t> cell;
  FoldedAxis<int> line;  // stands in for them in a line of cells
  OuterAxes outer;
};

// The sums of one vector. Its cell j is in column `column + j` of a row.
template <class T, bool kHasCells>
struct Sums {
  using F = Computed<T>;
  static constexpr int V = kUnitsPerVector<T>;

  F cells[V];

  template <int kSlope>
  __device__ __forceinline__ void add_run(const T* run, int low, int high) {
    T loaded[V];
#pragma unroll
    for (int j = 0; j < V; ++j) {
      loaded[j] = load_number_if<T>((j >= low) & (j < high), run + kSlope * j);
    }
#pragma unroll
    for (int j = 0; j < V; ++j) cells[j] += number_cast<F>(loaded[j]);
  }

  __device__ __forceinline__ void add_periods(const FoldedAxis<int>& axis, const T* row,
                                              int column) {
    const int skipped = axis.mirror == axis.period;  // reflection does not repeat the ends
#pragma unroll 1
    for (int origin = axis.phase - axis.period; origin < axis.length; origin += axis.period) {
      if (origin != axis.before) {
        add_run<1>(row + (origin + column), max(-origin, 0) - column,
                   min(axis.length - origin, axis.extent) - column);
      }
      if (axis.mirror == 0) continue;
      const int end = origin + axis.mirror;
      add_run<-1>(row + (end - column), max(end + 1 - axis.length, skipped) - column,
                  min(end + 1, axis.extent - skipped) - column);
    }
  }

  __device__ __forceinline__ void add_cells(const RowArgs& args, const T* row, int column) {
    const FoldedAxis<int>& line = args.line;
    const int cell = args.cell.divisor;
    const int into_plain = column - line.plain_first * cell;
    if ((into_plain >= 0) & (into_plain + V <= line.plain_count * cell)) return;
    int index = args.cell.quotient(max(column, 0));
#pragma unroll 1
    for (int low = index * cell - column; (low < V) & (index < line.extent); low += cell, ++index) {
#pragma unroll 1
      for (Readers<int> s = line.readers(index); s.valid(); s.next()) {
        if (s.position != line.before + index)
          add_run<1>(row + (s.position * cell - low), low, low + cell);
      }
    }
  }

  __device__ __forceinline__ void add_pads(const RowArgs& args, const T* row, int column) {
    if (kHasCells) return add_cells(args, row, column);
    if (args.wide.period != 0) return add_periods(args.wide, row, column);
    const auto meets = [&](const RowArgs::Pad& pad) {
      return (pad.first < column + V) & (column < pad.first + pad.columns);
    };
    // Lanes at either end of their rows go through this together.
    const int stop = meets(args.pads[1]) ? 2 : 1;
#pragma unroll 1
    for (int side = meets(args.pads[0]) ? 0 : 1; side < stop; ++side) {
      const RowArgs::Pad pad = side == 0 ? args.pads[0] : args.pads[1];
      const int low = pad.first - column;
      if (args.slope > 0) {
        add_run<1>(row + (pad.origin + column), low, low + pad.columns);
      } else if (args.slope < 0) {
        add_run<-1>(row + (pad.origin - column), low, low + pad.columns);
      } else {
        F sum = 0;
#pragma unroll 1
        for (int k = 0; k < pad.terms; ++k) {
          sum += number_cast<F>(load_number_if<T>(true, row + pad.origin + k));
        }
#pragma unroll
        for (int j = 0; j < V; ++j) cells[j] += j == low ? sum : 0;
      }
    }
  }

  __device__ __forceinline__ void store(const RowArgs& args, uint32_t flat, bool whole) const {
    Pack<T, V> pack = rounded_pack<V, T>(cells);
    T* const to = reinterpret_cast<T*>(args.dx) + flat;
    if (whole) return void(*reinterpret_cast<Pack<T, V>*>(to) = pack);
#pragma unroll
    for (int j = 0; j < V; ++j) store_if(flat + j < args.count, to + j, pack.cells[j]);
  }
};

template <class T, bool kHasCells>
__device__ __forceinline__ void sum_any_vector(const RowArgs& args, uint32_t flat) {
  constexpr int V = kUnitsPerVector<T>;
  Sums<T, kHasCells> sums{};
  uint32_t row = flat;
  const int width = args.width.divisor;
  const int cells = min(args.count - flat, uint32_t{V});
#pragma unroll 1
  for (int column = args.width.split(row); -column < cells; column -= width, ++row) {
    args.outer.for_sources(row, [&](uint32_t offset) {
      const T* const source = reinterpret_cast<const T*>(args.grad) + offset;
      sums.template add_run<1>(source + (args.before + column), -column, width - column);
      sums.add_pads(args, source, column);
    });
  }
  sums.store(args, flat, cells == V);
}

// Without the second bound the compiler spills, which costs 6 points.
template <class T, bool kHasCells>
__global__ void __launch_bounds__(kBlockThreads, 4)
    pad_grad_rows(const __grid_constant__ RowArgs args) {
  constexpr int V = kUnitsPerVector<T>;
  constexpr int N = kPadGradVectorsPerThread;
  const T* const grad = reinterpret_cast<const T*>(args.grad);
  const uint32_t lane = threadIdx.x % kWarpThreads;
  const uint32_t start = ((blockIdx.x * kBlockThreads + threadIdx.x - lane) * N + lane) * V;
  const auto flat = [&](int j) { return start + j * kWarpThreads * V; };

  uint32_t rest[N];
  uint32_t column[N];
  uint32_t offset[N];
  bool plain[N];
#pragma unroll
  for (int j = 0; j < N; ++j) {
    rest[j] = flat(j);
    column[j] = args.width.split(rest[j]);
    plain[j] = (flat(j) < args.count) & (column[j] + V <= args.width.divisor);
  }
  args.outer.locate(rest, offset, plain);
  UnalignedVector<Word<sizeof(T)>> loads[N];
  uint32_t shift[N];
#pragma unroll
  for (int j = 0; j < N; ++j) {
    const uint32_t own = offset[j] + args.before + column[j];
    plain[j] &= own - 1 < args.readable;
    shift[j] = loads[j].load(plain[j], reinterpret_cast<const Word<sizeof(T)>*>(grad + own));
  }

  uint32_t others = 0;
#pragma unroll
  for (int j = 0; j < N; ++j) {
    others |= (!plain[j] & (flat(j) < args.count)) << j;
    if (!plain[j]) continue;
    Sums<T, kHasCells> sums{};
    sums.add_pads(args, grad + offset[j], column[j]);
    const auto own = bit_cast<Pack<T, V>>(loads[j].vector(shift[j]));
#pragma unroll
    for (int i = 0; i < V; ++i) sums.cells[i] += number_cast<Computed<T>>(own.cells[i]);
    sums.store(args, flat(j), true);
  }
#pragma unroll 1
  for (; others != 0; others &= others - 1)
    sum_any_vector<T, kHasCells>(args, flat(__ffs(others) - 1));
}

// A block per end of a row, in edge mode. It adds the cell's own sources and the pad's.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    pad_grad_ends(const __grid_constant__ RowArgs args) {
  constexpr int N = 2 * kUnitsPerThread;
  __shared__ double warp_sums[kBlockThreads / kWarpThreads];
  const uint32_t row = blockIdx.x / 2;
  const uint32_t column = blockIdx.x % 2 * (args.width.divisor - 1);
  const Readers<int> along = args.wide.readers(column);
  double sum = 0;
  args.outer.for_sources(row, [&](uint32_t offset) {
    const T* const source = reinterpret_cast<const T*>(args.grad) + offset;
#pragma unroll 1
    for (int first = along.position + threadIdx.x; first < along.end; first += N * kBlockThreads) {
      T loaded[N];
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const int position = first + j * kBlockThreads;
        loaded[j] = load_number_if<T>(position < along.end, source + position);
      }
#pragma unroll
      for (int j = 0; j < N; ++j) sum += number_cast<double>(loaded[j]);
    }
  });
  sum = warp_sum(sum);
  if (threadIdx.x % kWarpThreads == 0) warp_sums[threadIdx.x / kWarpThreads] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int k = 1; k < kBlockThreads / kWarpThreads; ++k) sum += warp_sums[k];
  reinterpret_cast<T*>(args.dx)[row * args.width.divisor + column] = number_cast<T>(sum);
}

// Describes the pad that has `width` positions from `position` on.
RowArgs::Pad row_pad(const Axis& row, int64_t position, int64_t width) {
  if (width == 0) return {INT32_MAX / 2, 0, 0, 0};
  const int source = row.segment_at(position).source;
  if (row.mode == Mode::edge) return {source, 1, int(position), int(width)};
  if (row.mode == Mode::wrap) return {source, int(width), int(position - source), 0};
  return {int(source - width + 1), int(width), int(position + source), 0};
}

class RowsLauncher final : public Kernel {
 public:
  RowsLauncher(const PadGradLayout& layout, bool has_cells) {
    const int outer = layout.axes.size() - 1 - has_cells;
    const Axis& row = layout.axes[outer];
    const int64_t cell = has_cells ? layout.axes.back().extent : 1;
    const int vector = sizeof(uint4) / layout.dtype.size;
    args_.count = layout.count();
    args_.readable = std::max<int64_t>(layout.grad_reach() / layout.dtype.size - vector - 1, 0);
    args_.width = Divider<uint32_t>(row.extent * cell);
    args_.before = row.before * cell;
    args_.cell = Divider<uint32_t>(cell);
    args_.outer = OuterAxes(layout, outer);
    has_cells ? void(args_.line = FoldedAxis<int>(row)) : describe_pads(row);
    blocks_ = divide_up(args_.count, kBlockThreads * kPadGradVectorsPerThread * vector);
    visit_float(layout.dtype, [&](auto tag) {
      using T = typename decltype(tag)::type;
      kernel_ = has_cells ? pad_grad_rows<T, true> : pad_grad_rows<T, false>;
      if (!has_cells && has_long_ends(row)) ends_ = pad_grad_ends<T>;
    });
    (has_cells ? kLinesName : kRowsName).choose();
    if (ends_ != nullptr) kEndsName.choose();
  }

  void run(char* const* operands, const Context& context) const override {
    RowArgs args = args_;
    args.dx = operands[0];
    args.grad = operands[1];
    launch(kernel_, {blocks_, kBlockThreads}, context.stream, args);
    if (ends_ == nullptr) return;
    launch(ends_, {args.count / args.width.divisor * 2, kBlockThreads}, context.stream, args);
  }

 private:
  void describe_pads(const Axis& row) {
    args_.slope = row.map().beyond().slope;
    const bool is_wide =
        row.mode == Mode::edge ? has_long_ends(row) : std::max(row.before, row.after) >= row.extent;
    if (is_wide) args_.wide = FoldedAxis<int>(row);
    args_.pads[0] = row_pad(row, 0, is_wide ? 0 : row.before);
    args_.pads[1] = row_pad(row, row.before + row.extent, is_wide ? 0 : row.after);
  }

  RowArgs args_{};
  int64_t blocks_;
  void (*kernel_)(RowArgs);
  void (*ends_)(RowArgs) = nullptr;
};

}  // namespace

KernelPointer plan_pad_grad_rows(const PadGradLayout& layout) {
  // Positions a few periods past a row's end have to fit an int.
  const Axis& row = layout.axes.back();
  const bool fits = std::max(row.before, row.after) < row.extent || row.length() < INT32_MAX / 8;
  if (layout.axes.size() > OuterAxes::kMost + 1 || !fits) return nullptr;
  return std::make_unique<RowsLauncher>(layout, false);
}

KernelPointer plan_pad_grad_lines(const PadGradLayout& layout) {
  const size_t rank = layout.axes.size();
  if (rank < 2 || rank > OuterAxes::kMost + 2) return nullptr;
  const Axis& cell = layout.axes[rank - 1];
  const Axis& line = layout.axes[rank - 2];
  const bool suits = !cell.padded() && line.out_stride == cell.extent * layout.dtype.size &&
                     line.length() < INT32_MAX / 8;
  return suits ? std::make_unique<RowsLauncher>(layout, true) : nullptr;
}

}  // namespace pyops::cuda

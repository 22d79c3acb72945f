// The gradient of pad where many cells have several sources. A block takes some rows of dx. It
// first adds up the source rows of each, pads and all, into shared memory, and then folds each such
// line. A row beside a wide edge pad has a block of its own, whose lines share out its sources.

#include <algorithm>

#include "cuda/pad_grad/kernels.cuh"
#include "cuda/pad_grad/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "pad_grad.sums"};

// The columns that a thread sums at once.
template <class T>
constexpr int kColumns = sizeof(T) == 8 ? 4 : 8;

constexpr int kRowsAtOnce = 4;

// A row is a line of cells, such as pixels; a block has a chunk of each cell. Sizes count elements.
struct SumArgs {
  char* dx;
  const char* grad;
  uint32_t rows;
  uint32_t tile_rows;
  uint32_t cell;
  uint32_t cell_stride;  // in the gradient
  uint32_t grad_width;   // of a line of chunks, as the rest are
  Divider<uint32_t> width;
  Divider<uint32_t> chunk;
  Divider<uint32_t> chunks;
  Divider<uint32_t> team;  // the threads that share a row
  uint32_t row_step;       // from one row of a thread to its next, when lines are folded
  uint32_t edge_rows;      // those that have the first blocks to themselves
  uint32_t long_ends;      // whether warps sum the pads of a line, in edge mode
  Divider<uint32_t> end_lanes;
  FoldedAxis<uint32_t> line;
  OuterAxes outer;

  __device__ __forceinline__ bool has_own_block(uint32_t row) const {
    const Divider<uint32_t>& extent = outer.steps[0].extent;
    return (edge_rows != 0) & (extent.remainder(row) - 1 >= extent.divisor - 2);
  }
};

// Adds the pads of each line to the cells beside them. Some lanes take one part of one pad; with
// long chunks it is one, since lanes a chunk apart would meet in a few banks.
template <class F>
__device__ __forceinline__ void sum_ends(const SumArgs& args, F* lines, uint32_t rows) {
  const uint32_t chunk = args.chunk.divisor;
  const uint32_t lanes = args.end_lanes.divisor;
  const uint32_t count = rows * chunk;
  for (uint32_t first = 0; first < 2 * count * lanes; first += kBlockThreads) {
    uint32_t row = first + threadIdx.x;
    const uint32_t lane = args.end_lanes.split(row);
    const bool wanted = row < 2 * count;
    const uint32_t index = row < count ? 0 : args.line.extent - 1;
    row -= row < count ? 0 : count;
    const uint32_t part = args.chunk.split(row);
    F* const line = lines + row * args.grad_width + part;
    const Readers<uint32_t> along = args.line.readers(index);
    F sum = 0;
#pragma unroll 4
    for (uint32_t at = along.position + lane; at < (wanted ? along.end : 0); at += lanes)
      sum += line[at * chunk];
    for (uint32_t half = lanes / 2; half > 0; half /= 2)
      sum += __shfl_xor_sync(kWholeWarp, sum, half);
    __syncwarp();
    if (wanted && lane == 0) line[(args.line.before + index) * chunk] = sum;
  }
  __syncthreads();
}

// Calls for_sources(line, add), which calls add(offset, offset of a later source or 0).
template <class T, class ForSources>
__device__ __forceinline__ void sum_lines(const SumArgs& args, const T* grad, Computed<T>* lines,
                                          uint32_t count, ForSources for_sources) {
  constexpr int C = kColumns<T>;
  const uint32_t team = args.team.divisor;
  const auto offset_of = [&](uint32_t column) {
    column = min(column, args.grad_width - 1);
    return column + args.chunk.quotient(column) * (args.cell_stride - args.chunk.divisor);
  };
  for (uint32_t k = threadIdx.x; k < count * team; k += kBlockThreads) {
    uint32_t line = k;
    const uint32_t member = args.team.split(line);
    uint32_t offset[C];
    Computed<T> sums[C];
#pragma unroll
    for (int j = 0; j < C; ++j) offset[j] = offset_of(member + j * team), sums[j] = 0;
    const uint32_t fetched = offset_of(member + member % C * team);
    for_sources(line, [&](uint32_t source, uint32_t later) {
      T loaded[C];
#pragma unroll
      for (int j = 0; j < C; ++j) loaded[j] = load_number_if<T>(true, grad + (source + offset[j]));
      if (later != 0) prefetch_to_l2(grad + (later + fetched));
#pragma unroll
      for (int j = 0; j < C; ++j) sums[j] += number_cast<Computed<T>>(loaded[j]);
    });
#pragma unroll
    for (int j = 0; j < C; ++j) {
      const uint32_t column = member + j * team;
      if (column < args.grad_width) lines[line * args.grad_width + column] = sums[j];
    }
  }
  __syncthreads();
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads, 4)
    pad_grad_sums(const __grid_constant__ SumArgs args) {
  using F = Computed<T>;
  extern __shared__ uint4 tile[];
  F* const lines = reinterpret_cast<F*>(tile);
  uint32_t first = blockIdx.x;
  const uint32_t chunk = args.chunk.divisor;
  // The last chunk overlaps the one before, and leaves those parts to it.
  const uint32_t own_start = args.chunks.split(first) * chunk;
  const uint32_t start = min(own_start, args.cell - chunk);
  const T* const grad = reinterpret_cast<const T*>(args.grad) + start;
  const OuterAxes::Step& above = args.outer.steps[0];

  uint32_t rows = 1;
  const bool is_edge = first < args.edge_rows;
  if (is_edge) {
    const uint32_t plane = first / 2;
    const uint32_t index = first % 2 * (above.folded.extent - 1);
    first = plane * above.folded.extent + index;
    const Readers<uint32_t> along = above.folded.readers(index);
    const uint32_t parts = min(args.tile_rows, along.end - along.position);
    sum_lines(args, grad, lines, parts, [&](uint32_t part, auto add) {
      args.outer.for_sources<1>(plane, [&](uint32_t offset) {
#pragma unroll 1
        for (uint32_t at = along.position + part; at < along.end; at += parts) {
          const uint32_t later = at + kEdgeRowsAhead * parts;
          add(offset + at * above.stride, later < along.end ? offset + later * above.stride : 0);
        }
      });
    });
    for (uint32_t column = threadIdx.x; column < args.grad_width; column += kBlockThreads) {
      F sum = 0;
      for (uint32_t part = 0; part < parts; ++part) sum += lines[part * args.grad_width + column];
      lines[column] = sum;
    }
    __syncthreads();
  } else {
    first = (first - args.edge_rows) * args.tile_rows;
    rows = min(args.rows - first, args.tile_rows);
    sum_lines(args, grad, lines, rows, [&](uint32_t row, auto add) {
      if (args.has_own_block(first + row)) return;
      args.outer.for_sources(first + row, [&](uint32_t source) { add(source, 0); });
    });
  }

  if (args.long_ends) sum_ends(args, lines, rows);

  // A thread keeps to a column, whose sources it then finds once.
  const uint32_t dx_width = args.line.extent * args.cell;
  T* const dx = reinterpret_cast<T*>(args.dx) + first * dx_width + start;
  for (uint32_t k = threadIdx.x; k < args.row_step * args.width.divisor; k += kBlockThreads) {
    uint32_t row = k;
    uint32_t index = args.width.split(row);
    const uint32_t part = args.chunk.split(index);
    if (start + part < own_start) continue;
    Readers<uint32_t> along = args.line.readers(index);
    if (args.long_ends) along = {args.line.before + index, 1, 2, args.line.before + index + 1};
    along = {along.position * chunk, along.step * chunk, along.two_steps * chunk,
             along.end * chunk};
    T* const to = dx + index * args.cell + part;
    for (; row < rows; row += kRowsAtOnce * args.row_step) {
      const F* line[kRowsAtOnce];
      F sums[kRowsAtOnce] = {};
#pragma unroll
      for (int j = 0; j < kRowsAtOnce; ++j) {
        line[j] = lines + min(row + j * args.row_step, rows - 1) * args.grad_width + part;
      }
#pragma unroll 1
      for (auto s = along; s.valid(); s.next()) {
#pragma unroll
        for (int j = 0; j < kRowsAtOnce; ++j) sums[j] += line[j][s.position];
      }
#pragma unroll
      for (int j = 0; j < kRowsAtOnce; ++j) {
        const uint32_t own = row + j * args.row_step;
        store_if((own < rows) & (is_edge | !args.has_own_block(first + own)), to + own * dx_width,
                 number_cast<T>(sums[j]));
      }
    }
  }
}

}  // namespace

KernelPointer plan_pad_grad_sums(const PadGradLayout& layout) {
  const int64_t size = layout.dtype.size;
  const int64_t sum_size = layout.dtype.sum_size();
  const Axis& last = layout.axes.back();
  const bool has_cells = layout.axes.size() > 1 && !last.padded();
  const int64_t cell = has_cells ? last.extent : 1;
  const int outer = layout.axes.size() - 1 - has_cells;
  const Axis& line = layout.axes[outer];
  const int64_t room = kSharedBytes / sum_size / line.length();
  const int64_t least_chunk = std::min(cell, kSectorBytes / size);
  if (outer > OuterAxes::kMost || room < least_chunk) return nullptr;
  const int64_t wanted = std::max(kPadGradTileBytes / sum_size / line.length(), 4 * least_chunk);
  const int64_t most = std::min(wanted, room);
  const int64_t widest = cell <= most ? cell : most - most % least_chunk;
  const int64_t even =
      rounded_up(divide_up(cell, divide_up(cell, widest)), int64_t{sizeof(uint4)} / size);
  const int64_t chunk = std::min(widest, even);

  SumArgs args{};
  args.rows = layout.count() / (line.extent * cell);
  args.cell = cell;
  args.cell_stride = line.out_stride / size;
  args.grad_width = line.length() * chunk;
  args.width = Divider<uint32_t>(line.extent * chunk);
  args.chunk = Divider<uint32_t>(chunk);
  args.chunks = Divider<uint32_t>(divide_up(cell, chunk));
  args.team =
      Divider<uint32_t>(divide_up(args.grad_width, size == 8 ? kColumns<double> : kColumns<float>));
  args.line = FoldedAxis<uint32_t>(line);
  args.outer = OuterAxes(layout, outer);
  args.tile_rows = std::max<int64_t>(kPadGradTileBytes / (args.grad_width * sum_size), 1);
  args.row_step = std::clamp<int64_t>(kBlockThreads / args.width.divisor, 1, args.tile_rows);
  args.long_ends = has_wide_edges(line);
  int64_t lanes = kWarpThreads;
  while (lanes > 1 && 2 * args.tile_rows * chunk * lanes > kBlockThreads) lanes /= 2;
  args.end_lanes = Divider<uint32_t>(lanes);
  if (outer > 0 && has_wide_edges(layout.axes[outer - 1]))
    args.edge_rows = 2 * (args.rows / layout.axes[outer - 1].extent);
  const Grid grid{(args.edge_rows + divide_up(args.rows, args.tile_rows)) * args.chunks.divisor,
                  kBlockThreads, args.tile_rows * args.grad_width * sum_size};
  return visit_float(layout.dtype, [&](auto tag) {
    return pad_grad_launcher(kName, pad_grad_sums<typename decltype(tag)::type>, grid, args);
  });
}

}  // namespace pyops::cuda

// The gradient of pad where many cells have several sources. A block takes some rows of dx. It
// first adds up the source rows of each, pads and all, into shared memory, and then folds each such
// line.

#include <algorithm>

#include "cuda/unpad.cuh"

namespace pyops::cuda {
namespace {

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
  uint32_t ahead;          // if not 0, the distance to a source row to prefetch
  uint32_t long_ends;      // whether warps sum the pads of a line, in edge mode
  FoldedAxis<uint32_t> line;
  OuterAxes outer;
};

// Adds the pads of each line to the cells beside them. A warp takes one part of one pad.
template <class F>
__device__ __forceinline__ void sum_ends(const SumArgs& args, F* lines, uint32_t rows) {
  const uint32_t chunk = args.chunk.divisor;
  const uint32_t lane = threadIdx.x % kWarpThreads;
  for (uint32_t k = threadIdx.x / kWarpThreads; k < 2 * rows * chunk;
       k += kBlockThreads / kWarpThreads) {
    uint32_t row = k / 2;
    const uint32_t part = args.chunk.split(row);
    F* const line = lines + row * args.grad_width + part;
    const uint32_t index = k % 2 * (args.line.extent - 1);
    const Sources<uint32_t> along = args.line.sources(index);
    F sum = 0;
    for (uint32_t at = along.position + lane; at < along.end; at += kWarpThreads)
      sum += line[at * chunk];
    sum = warp_sum(sum);
    __syncwarp();
    if (lane == 0) line[(args.line.before + index) * chunk] = sum;
  }
  __syncthreads();
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads, 4)
    unpad_sums(const __grid_constant__ SumArgs args) {
  using F = Computed<T>;
  constexpr int C = kColumns<T>;
  extern __shared__ uint4 tile[];
  F* const lines = reinterpret_cast<F*>(tile);
  uint32_t first = blockIdx.x;
  const uint32_t chunk = args.chunk.divisor;
  // The last chunk overlaps the one before, and leaves those parts to it.
  const uint32_t own_start = args.chunks.split(first) * chunk;
  const uint32_t start = min(own_start, args.cell - chunk);
  first *= args.tile_rows;
  const uint32_t rows = min(args.rows - first, args.tile_rows);
  const T* const grad = reinterpret_cast<const T*>(args.grad) + start;

  const uint32_t team = args.team.divisor;
  for (uint32_t k = threadIdx.x; k < rows * team; k += kBlockThreads) {
    uint32_t row = k;
    const uint32_t member = args.team.split(row);
    uint32_t offset[C];
    F sums[C];
#pragma unroll
    for (int j = 0; j < C; ++j)
      offset[j] = min(member + j * team, args.grad_width - 1), sums[j] = 0;
    if (args.cell_stride != chunk) {
#pragma unroll
      for (int j = 0; j < C; ++j)
        offset[j] += args.chunk.quotient(offset[j]) * (args.cell_stride - chunk);
    }
    // A row at the edge has many sources, one after another. Between them a team fetches a later
    // one.
    const uint32_t fetched = min(member * C, args.grad_width - 1);
    uint32_t previous = UINT32_MAX / 2;
    args.outer.for_sources(first + row, [&](uint32_t source) {
      if (args.ahead != 0 && source - previous == args.outer.steps[0].stride) {
        prefetch_to_l2(grad + (source + fetched + args.ahead));
      }
      previous = source;
      T loaded[C];
#pragma unroll
      for (int j = 0; j < C; ++j) loaded[j] = load_number_if<T>(true, grad + (source + offset[j]));
#pragma unroll
      for (int j = 0; j < C; ++j) sums[j] += number_cast<F>(loaded[j]);
    });
#pragma unroll
    for (int j = 0; j < C; ++j) {
      const uint32_t column = member + j * team;
      if (column < args.grad_width) lines[row * args.grad_width + column] = sums[j];
    }
  }
  __syncthreads();

  if (args.long_ends) sum_ends(args, lines, rows);

  // A thread keeps to a column, whose sources it then finds once.
  const uint32_t dx_width = args.line.extent * args.cell;
  T* const dx = reinterpret_cast<T*>(args.dx) + first * dx_width + start;
  for (uint32_t k = threadIdx.x; k < args.row_step * args.width.divisor; k += kBlockThreads) {
    uint32_t row = k;
    uint32_t index = args.width.split(row);
    const uint32_t part = args.chunk.split(index);
    if (start + part < own_start) continue;
    Sources<uint32_t> along = args.line.sources(index);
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
        store_if(own < rows, to + own * dx_width, number_cast<T>(sums[j]));
      }
    }
  }
}

}  // namespace

std::unique_ptr<const Launcher> plan_unpad_sums(const UnpadLayout& layout) {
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
  const int64_t wanted = std::max(kUnpadTileBytes / sum_size / line.length(), 4 * least_chunk);
  const int64_t most = std::min(wanted, room);
  const int64_t chunk = cell <= most ? cell : most - most % least_chunk;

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
  args.tile_rows = std::max<int64_t>(kUnpadTileBytes / (args.grad_width * sum_size), 1);
  const Grid grid{divide_up(args.rows, args.tile_rows) * args.chunks.divisor, kBlockThreads,
                  args.tile_rows * args.grad_width * sum_size};
  args.row_step = std::clamp<int64_t>(kBlockThreads / args.width.divisor, 1, args.tile_rows);
  args.long_ends = line.mode == Mode::edge && line.extent > 1 &&
                   std::max(line.before, line.after) >= kWarpThreads / 2;
  if (const Axis& above = layout.axes[std::max(outer - 1, 0)];
      outer > 0 && chunk == args.cell_stride && above.mode == Mode::edge &&
      std::max(above.before, above.after) >= 2 * kEdgeRowsAhead) {
    args.ahead = kEdgeRowsAhead * above.out_stride / size;
  }
  return visit_float(layout.dtype, [&](auto tag) {
    return unpad_launcher(unpad_sums<typename decltype(tag)::type>, grid, args);
  });
}

}  // namespace pyops::cuda

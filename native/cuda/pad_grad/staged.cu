// The gradient of pad for short rows. A block brings the sources of some rows into shared memory.
// There it replaces each cell that has several sources by their sum, and then copies the rows out.
// No sum reads another's cell, since all its other sources lie in pads.

#include <algorithm>

#include "cuda/pad_grad/kernels.cuh"
#include "cuda/pad_grad/tuning.h"
#include "cuda/runtime/staging.cuh"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "pad_grad.staged"};

constexpr int kMostTileRows = 1024;

// A row is a line of cells, such as pixels. Sizes count elements.
struct StagedRows {
  char* dx;
  const char* grad;
  uint32_t rows;
  uint32_t tile_rows;
  uint32_t grad_width;
  uint32_t before;
  uint32_t plain_first;
  Divider<uint32_t> width;
  Divider<uint32_t> plain_width;  // these two are 1 in place of 0
  Divider<uint32_t> border_width;
  uint32_t plain_columns;
  Divider<uint32_t> cell;
  FoldedAxis<uint32_t> line;
  OuterAxes outer;

  __device__ __forceinline__ uint32_t offset_of(uint32_t row, bool& is_plain) const {
    uint32_t rest[] = {row};
    uint32_t offset[1];
    bool plain[] = {true};
    outer.locate(rest, offset, plain);
    is_plain = plain[0];
    return offset[0];
  }
};

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    pad_grad_staged(const __grid_constant__ StagedRows args) {
  using Unit = Word<sizeof(T)>;
  constexpr uint16_t kNone = 0xffff;
  constexpr uint16_t kMore = 0xfffe;  // several, or one that is outside the tile
  extern __shared__ uint4 tile[];
  // Where each row's own source is in the tile, and its other one. Rows that have one are mixed.
  __shared__ uint16_t starts[kMostTileRows + 1];
  __shared__ uint16_t others[kMostTileRows];
  __shared__ uint16_t mixed_rows[kMostTileRows];
  __shared__ uint32_t mixed_count;
  const uint32_t first = blockIdx.x * args.tile_rows;
  const uint32_t rows = min(args.rows - first, args.tile_rows);
  bool plain;
  const uint32_t origin = args.offset_of(first, plain);
  const uint32_t span = args.offset_of(first + rows - 1, plain) + args.grad_width - origin;
  const Unit* const source = reinterpret_cast<const Unit*>(args.grad) + origin;
  Unit* const copy =
      reinterpret_cast<Unit*>(tile) + misalignment(source, sizeof(uint4)) / sizeof(T);

  start_staging(copy, source, span);
  if (threadIdx.x == 0) mixed_count = starts[rows] = 0;
  __syncthreads();
  for (uint32_t row = threadIdx.x; row < rows; row += kBlockThreads) {
    const uint32_t start = args.offset_of(first + row, plain) - origin;
    uint32_t other = kNone;
    if (!plain) {
      args.outer.for_sources(first + row, [&](uint32_t offset) {
        if ((offset -= origin) != start) other = other == kNone && offset < span ? offset : kMore;
      });
    }
    starts[row] = start;
    others[row] = other;
    if (other != kNone) mixed_rows[atomicAdd(&mixed_count, 1u)] = row;
  }
  finish_staging();

  // First the ends of all rows, and then the rest of the mixed ones.
  const uint32_t ends = rows * (args.width.divisor - args.plain_columns);
  for (uint32_t k = threadIdx.x; k < ends + mixed_count * args.plain_columns; k += kBlockThreads) {
    uint32_t row = k < ends ? k : k - ends;
    uint32_t column;
    if (k < ends) {
      column = args.border_width.split(row);
      if (column >= args.plain_first) column += args.plain_columns;
    } else {
      column = args.plain_first + args.plain_width.split(row);
      row = mixed_rows[row];
    }
    uint32_t index = column;
    const uint32_t part = args.cell.split(index);
    const Readers<uint32_t> along = args.line.readers(index);
    Computed<T> sum = 0;
    const uint32_t start = starts[row];
    const uint32_t other = others[row];
    const auto read = [&](const Unit* cells, uint32_t position) {
      return number_cast<Computed<T>>(bit_cast<T>(cells[position * args.cell.divisor + part]));
    };
    if (other == kMore) {
      args.outer.for_sources(first + row, [&](uint32_t offset) {
        offset -= origin;
        const Unit* const cells = (offset < span ? copy : source) + static_cast<int>(offset);
#pragma unroll 1
        for (auto s = along; s.valid(); s.next()) sum += read(cells, s.position);
      });
    } else {
#pragma unroll 1
      for (auto s = along; s.valid(); s.next()) {
        sum += read(copy + start, s.position);
        if (other != kNone) sum += read(copy + other, s.position);
      }
    }
    copy[start + args.before + column] = bit_cast<Unit>(number_cast<T>(sum));
  }
  __syncthreads();

  Unit* const out = reinterpret_cast<Unit*>(args.dx) + first * args.width.divisor;
  const auto cells_of = [&](uint32_t row) { return copy + starts[row] + args.before; };
  for_run(
      out, rows * args.width.divisor,
      [&](uint32_t k) {
        uint32_t row = k;
        const uint32_t column = args.width.split(row);
        out[k] = cells_of(row)[column];
      },
      [&](uint32_t k) {
        constexpr int V = kUnitsPerVector<Unit>;
        uint32_t row = k;
        const uint32_t column = args.width.split(row);
        const int left = args.width.divisor - column;
        const Unit* const own = cells_of(row) + column;
        const Unit* const next = cells_of(row + 1) - left;
        Pack<Unit, V> pack;
#pragma unroll
        for (int j = 0; j < V; ++j) pack.cells[j] = (j < left ? own : next)[j];
        *reinterpret_cast<Pack<Unit, V>*>(out + k) = pack;
      });
}

// The most elements from the start of one row's source to that of the row `distance` on.
int64_t farthest(const PadGradLayout& layout, int outer, int64_t distance) {
  int64_t bytes = 0;
  int64_t inner_rows = 1;
  int64_t inner_reach = 0;
  for (int k = outer - 1; k >= 0; --k) {
    const Axis& axis = layout.axes[k];
    bytes += divide_up(distance, inner_rows) * (axis.out_stride - inner_reach);
    inner_rows *= axis.extent;
    inner_reach = axis.extent * axis.out_stride;
  }
  return bytes / layout.dtype.size;
}

KernelPointer staged_launcher(const PadGradLayout& layout, int outer, int64_t cell) {
  StagedRows args{};
  const Axis& line = layout.axes[outer];
  args.line = FoldedAxis<uint32_t>(line);
  args.outer = OuterAxes(layout, outer);
  args.cell = Divider<uint32_t>(cell);
  args.width = Divider<uint32_t>(line.extent * cell);
  args.grad_width = line.length() * cell;
  args.before = line.before * cell;
  args.plain_first = args.line.plain_first * cell;
  args.plain_columns = args.line.plain_count * cell;
  args.plain_width = Divider<uint32_t>(std::max(args.plain_columns, 1u));
  args.border_width = Divider<uint32_t>(std::max(args.width.divisor - args.plain_columns, 1u));
  args.rows = layout.count() / args.width.divisor;
  const auto bytes = [&](int64_t rows) {
    return (farthest(layout, outer, rows - 1) + args.grad_width) * layout.dtype.size;
  };
  int64_t rows = kMostTileRows;
  while (rows > 1 && bytes(rows) > kPadGradTileBytes) rows = rows * 7 / 8;
  args.tile_rows = rows;
  // The pads of an outer axis may leave a tile little room for rows.
  if (rows < kMostTileRows / 2 &&
      rows * args.grad_width * layout.dtype.size < kPadGradTileBytes / 3)
    return nullptr;
  const Grid grid{divide_up(args.rows, rows), kBlockThreads, bytes(rows) + int64_t{sizeof(uint4)}};
  return visit_float(layout.dtype, [&](auto tag) {
    return pad_grad_launcher(kName, pad_grad_staged<typename decltype(tag)::type>, grid, args);
  });
}

}  // namespace

KernelPointer plan_pad_grad_staged(const PadGradLayout& layout) {
  const int64_t size = layout.dtype.size;
  const Axis& last = layout.axes.back();
  const bool has_cells = layout.axes.size() > 1 && !last.padded() &&
                         last.extent * size < kMostStagedCellBytes &&
                         layout.axes.end()[-2].out_stride == last.extent * size;
  const int64_t cell = has_cells ? last.extent : 1;
  const int outer = layout.axes.size() - 1 - has_cells;
  const Axis& line = layout.axes[outer];
  // A vector may span two rows, and no more.
  const bool fills_vectors = (line.extent * cell + 1) * size >= int64_t{sizeof(uint4)};
  int64_t reach = line.length() * cell * size;
  const bool is_plain =
      !line.padded() && reach >= kMostStagedCellBytes && reach % sizeof(uint4) == 0;
  if (outer > OuterAxes::kMost || !fills_vectors || is_plain || reach > kMostStagedRowBytes)
    return nullptr;
  // Rows have to follow each other in the gradient, with no wide gaps.
  for (int k = outer - 1; k >= 0; --k) {
    const Axis& axis = layout.axes[k];
    if (axis.out_stride < reach || axis.out_stride > 2 * reach) return nullptr;
    reach = axis.length() * axis.out_stride;
  }
  return staged_launcher(layout, outer, cell);
}

}  // namespace pyops::cuda

#pragma once

// The remap kernel for long rows.
//
// The flat result is cut into aligned 16-byte vectors, whatever the rows' own alignment, and each
// finds its row once. A Reader fetches the vectors that lie inside a row's interior with a few wide
// loads. The others, the edges, go through an EdgeQueue.
//
// A row is a line of cells. The innermost axis is the cell, the next the line.

#include <algorithm>

#include "core/arithmetic.h"
#include "cuda/remap/axis_map.cuh"
#include "cuda/remap/kernels.h"
#include "cuda/runtime/edge_queue.cuh"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

template <class Index>
struct Rows {
  uint4 fill;
  const char* in;      // the input's lowest address
  char* out;           // the result's address
  Index head;          // units from the last multiple of 16 bytes to `out`
  Index count;         // units in the result
  Divider<Index> row;  // units in a row
  // Each of these counts the columns at which a whole vector can start.
  Index row_starts;       // from 0
  Index interior_starts;  // from `first`
  Index fill_starts;      // from 0, in a pad that takes the fill value
  Index first;            // the interior's first column
  Index last_fill;        // the first column of a fill after the interior, or kNoSource
  Index readable;         // offsets, from the Reader's margin on, whose loads stay inside the input
  AxisMaps<Index, kFewAxes> maps;

  __device__ __forceinline__ const AxisMap<Index>& cell() const { return maps.axes[0]; }
  __device__ __forceinline__ const AxisMap<Index>& line() const { return maps.axes[1]; }
};

template <class Index, class Table>
struct RowsArgs {
  Rows<Index> rows;
  Table table;  // the Reader's constants
};

// Moves single units. Positions from rows.count on are left out.
template <class Unit, class Index, int N>
__device__ __forceinline__ void move_units(const Rows<Index>& rows, const Index (&flat)[N]) {
  Index offset[N];
  rows.maps.locate(flat, offset);
  Unit units[N];
#pragma unroll
  for (int j = 0; j < N; ++j) {
    units[j] = first_unit<Unit>(rows.fill);
    if (flat[j] < rows.count && offset[j] != kNoSource<Index>) {
      units[j] = __ldg(reinterpret_cast<const Unit*>(rows.in) + offset[j]);
    }
  }
#pragma unroll
  for (int j = 0; j < N; ++j) {
    if (flat[j] < rows.count) reinterpret_cast<Unit*>(rows.out)[flat[j]] = units[j];
  }
}

// A Reader has:
//   the types Unit, Index, Table and Loads;
//   kUnitsBefore and kUnitsAfter, how far its loads reach from an offset;
//   Reader(table), which every thread of the block calls;
//   find(rows, columns, offsets, ways), which adds to each row's offset the place of that vector's
//     source, or sets kNoSource to decline it, and notes in `ways` how to assemble it;
//   load(wanted, pointer, way), which starts the loads, and assemble(rows, loads, way).
template <class Reader>
__global__ void __launch_bounds__(kBlockThreads) remap_rows(
    const __grid_constant__ RowsArgs<typename Reader::Index, typename Reader::Table> args) {
  using Unit = typename Reader::Unit;
  using Index = typename Reader::Index;
  constexpr uint32_t V = kUnitsPerVector<Unit>;
  constexpr int N = kVectorsPerThread;

  const Rows<Index>& rows = args.rows;
  const Reader reader(args.table);
  const uint32_t lane = threadIdx.x % kWarpThreads;
  const uint32_t warp = threadIdx.x / kWarpThreads;
  // Positions before the result's start wrap around, and so compare as past its end.
  const Index start = (Index{blockIdx.x} * kBlockThreads + warp * kWarpThreads) * N * V - rows.head;
  const auto flat = [&](int j) { return start + (j * kWarpThreads + lane) * V; };

  Index row[N];
  Index column[N];
  Index offset[N];
#pragma unroll
  for (int j = 0; j < N; ++j) row[j] = flat(j), column[j] = rows.row.split(row[j]);
  rows.maps.template locate<2>(row, offset);

  // The tests are joined with & and |: && and || would make branches of them.
  bool fill[N];
#pragma unroll
  for (int j = 0; j < N; ++j) {
    fill[j] = (offset[j] == kNoSource<Index>) | (column[j] < rows.fill_starts) |
              (column[j] >= rows.last_fill);
  }
  uint32_t way[N];
  reader.find(rows, column, offset, way);

  typename Reader::Loads loads[N];
  bool whole[N];
#pragma unroll
  for (int j = 0; j < N; ++j) {
    whole[j] = (flat(j) < rows.count) & (column[j] < rows.row_starts) &
               (fill[j] | (offset[j] - Reader::kUnitsBefore < rows.readable));
    const Unit* const source = reinterpret_cast<const Unit*>(rows.in) + offset[j];
    loads[j] = reader.load(whole[j] & !fill[j], source, way[j]);
  }

  EdgeQueue edges;
  uint4* const out = reinterpret_cast<uint4*>(reinterpret_cast<Unit*>(rows.out) - rows.head) +
                     (Index{blockIdx.x} * kBlockThreads + warp * kWarpThreads) * N + lane;
#pragma unroll
  for (int j = 0; j < N; ++j) {
    uint4 vector = reader.assemble(rows, loads[j], way[j]);
    if (fill[j]) vector = rows.fill;
    if (whole[j]) out[j * kWarpThreads] = vector;
    edges.push(!whole[j] & (flat(j) + rows.head < rows.count + rows.head), j);
  }
  edges.drain<V, 2>(start, rows.count,
                    [&](const Index(&cells)[2]) { move_units<Unit>(rows, cells); });
}

// `layout` has a cell axis and a line axis, either of which may have length 1.
template <class Reader>
class RowsKernelFor final : public RemapKernel {
 public:
  RowsKernelFor(const KernelName& name, const RemapLayout& layout,
                const typename Reader::Table& table)
      : name_(name), lowest_(layout.source_span().low) {
    const Axis& line = layout.axes[layout.rank() - 2];
    const int64_t cell = layout.axes.back().length();
    Rows<Index>& rows = args_.rows;
    rows.count = layout.out_items();
    rows.row = Divider<Index>(line.length() * cell);
    const auto starts = [](int64_t units, int64_t width = kUnitsPerVector<Unit>) {
      return std::max<int64_t>(units - width + 1, 0);
    };
    rows.row_starts = starts(line.length() * cell);
    rows.interior_starts = starts(line.extent * cell);
    rows.fill_starts = line.fills() ? starts(line.before * cell) : 0;
    rows.first = line.before * cell;
    rows.last_fill = line.fills() ? (line.before + line.extent) * cell : kNoSource<Index>;
    rows.readable = starts(layout.source_span().size() / layout.item,
                           Reader::kUnitsBefore + Reader::kUnitsAfter);
    rows.maps = AxisMaps<Index, kFewAxes>(layout);
    args_.table = table;
  }

  void launch(const char* in, const Fill& fill, char* out, void* stream) const override {
    Args args = args_;
    args.rows.fill = *reinterpret_cast<const uint4*>(fill.bytes);
    args.rows.in = in + lowest_;
    args.rows.out = out;
    args.rows.head = misalignment(out, kVectorBytes) / sizeof(Unit);
    constexpr int kBlockUnits = kBlockThreads * kVectorsPerThread * kUnitsPerVector<Unit>;
    const int64_t blocks = divide_up(args.rows.count + args.rows.head, kBlockUnits);
    cuda::launch(remap_rows<Reader>, {blocks, kBlockThreads}, stream, args);
  }

  const KernelName& name() const override { return name_; }

 private:
  using Unit = typename Reader::Unit;
  using Index = typename Reader::Index;
  using Args = RowsArgs<Index, typename Reader::Table>;
  const KernelName& name_;
  Args args_{};
  int64_t lowest_;
};

// Builds the kernel for Reader<Unit, Index>, with the narrowest Index that the layout allows.
template <template <class, class> class Reader, class Unit, class Table>
RemapKernelPointer make_rows_kernel(const KernelName& name, const RemapLayout& layout,
                                    const Table& table) {
  if (fits_32_bits(layout)) {
    return std::make_unique<RowsKernelFor<Reader<Unit, uint32_t>>>(name, layout, table);
  }
  return std::make_unique<RowsKernelFor<Reader<Unit, uint64_t>>>(name, layout, table);
}

// Whether a line's pads read the input, and they and its interior can hold whole vectors.
inline bool has_wide_pads(const Axis& line, int64_t cell_bytes) {
  return !line.fills() && std::max(line.before, line.after) * cell_bytes >= 2 * kVectorBytes &&
         line.extent * cell_bytes >= kVectorBytes;
}

// Estimates how many units of an average vector go through the queue, given whether the Reader
// fetches vectors in the line's pads.
inline double edge_units(const RemapLayout& layout, bool reads_pads) {
  const Axis& line = layout.axes[layout.rank() - 2];
  const int64_t cell = layout.axes.back().length();
  const int64_t vector = kVectorBytes / layout.item;
  const int64_t row = line.length() * cell;
  const int64_t pads = (line.before + line.after) * cell;
  const bool aligned = (row | line.before * cell | line.after * cell) % vector == 0;
  // A vector is lost wherever two segments meet, and short pads are lost whole.
  const int64_t joints = 1 + (line.period() > 0 ? pads / (line.extent * cell) : 0);
  const int64_t lost_pads =
      reads_pads || line.fills() ? std::min(pads, aligned ? 0 : 2 * vector) : pads;
  const double lost = lost_pads + (aligned ? 0 : joints * vector);
  return std::min(1.0, lost / row) * vector;
}

}  // namespace pyops::cuda

// Rows whose interior is a contiguous run of the input, forwards or backwards.

#include <cstdlib>

#include "cuda/remap/rows.cuh"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "remap.runs"};

struct RunTable {
  int backward;    // the line's stride is minus one unit
  int reads_pads;  // has_wide_pads()
};

template <class UnitType, class IndexType>
struct RunReader {
  using Unit = UnitType;
  using Index = IndexType;
  using Table = RunTable;
  static constexpr uint32_t V = kUnitsPerVector<Unit>;

  using Loads = UnalignedVector<Unit>;
  static constexpr uint32_t kUnitsBefore = Loads::kMargin;
  static constexpr uint32_t kUnitsAfter = V + kUnitsBefore;

  // A way holds the shift in bits, and these flags.
  static constexpr uint32_t kAgainstLine = 32;
  static constexpr uint32_t kRepeatFirst = 64;

  const Table table;

  __device__ explicit RunReader(const Table& constants) : table(constants) {}

  template <int N>
  __device__ __forceinline__ void find(const Rows<Index>& rows, const Index (&column)[N],
                                       Index (&offset)[N], uint32_t (&way)[N]) const {
    Index index[N];  // the lowest along the line that the vector reads
#pragma unroll
    for (int j = 0; j < N; ++j) index[j] = column[j] - rows.first, way[j] = 0;
    if (table.reads_pads) find_with_pads(rows.line(), column, index, way);
    const Index sign = table.backward ? -Index{1} : 1;
    const Index to_lowest = table.backward ? 1 - Index{V} : 0;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const Index lowest = offset[j] + sign * index[j] + to_lowest;
      offset[j] = index[j] < rows.interior_starts ? lowest : kNoSource<Index>;
    }
  }

  template <int N>
  static __device__ __forceinline__ void find_with_pads(const AxisMap<Index>& line,
                                                        const Index (&column)[N], Index (&index)[N],
                                                        uint32_t (&way)[N]) {
    Index last[N];
    Index unused[N] = {};
#pragma unroll
    for (int j = 0; j < N; ++j) index[j] = column[j], last[j] = column[j] + V - 1;
    line.to_sources(index, unused);
    line.to_sources(last, unused);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      // Indices move by at most 1, so only an unbroken run gets this far. Wrap never runs back.
      const Index distance = last[j] - index[j];
      if (distance == V - 1) continue;
      if (-distance == V - 1 && line.slope != 1) {
        index[j] = last[j];
        way[j] = kAgainstLine;
      } else if (distance == 0 && line.slope == 0) {
        // An edge cell is the first of the run that leads from it into the line.
        way[j] = kRepeatFirst | (index[j] == 0 ? 0 : kAgainstLine);
        index[j] = index[j] == 0 ? 0 : line.extent - V;
      } else {
        index[j] = kNoSource<Index>;
      }
    }
  }

  __device__ __forceinline__ Loads load(bool wanted, const Unit* source, uint32_t& way) const {
    Loads loads;
    way += loads.load(wanted, source);
    return loads;
  }

  __device__ __forceinline__ uint4 assemble(const Rows<Index>&, const Loads& loads,
                                            uint32_t way) const {
    uint4 v = loads.vector(way);
    if (table.backward | table.reads_pads) {
      if (table.backward != ((way & kAgainstLine) != 0)) v = reverse_units<Unit>(v);
      if (way & kRepeatFirst) v = repeat_unit(first_unit<Unit>(v));
    }
    return v;
  }
};

}  // namespace

RowsKernel plan_runs(const RemapLayout& units) {
  RemapLayout layout = units;
  const int64_t unit = layout.item;
  if (layout.axes.empty()) layout.axes.push_back({1, unit, unit});
  if (layout.axes.back().extent <= 1) layout.axes.back().in_stride = unit;

  // A short plain axis that the next one steps over, such as a pixel, is a cell of that line.
  const Axis last = layout.axes.back();
  const bool has_cells = layout.rank() > 1 && !last.padded() && last.in_stride == unit &&
                         layout.axes[layout.rank() - 2].in_stride == last.extent * unit &&
                         last.extent * unit < kLongCellBytes;
  if (!has_cells) {
    if (std::abs(last.in_stride) != unit) return {};
    layout.axes.push_back({1, unit, unit});
  }
  if (layout.rank() > kFewAxes) return {};

  const RunTable table{last.in_stride < 0, has_wide_pads(last, unit)};
  return {visit_unit(unit,
                     [&](auto tag) {
                       using Unit = typename decltype(tag)::type;
                       return make_rows_kernel<RunReader, Unit>(kName, layout, table);
                     }),
          edge_units(layout, table.reads_pads)};
}

}  // namespace pyops::cuda

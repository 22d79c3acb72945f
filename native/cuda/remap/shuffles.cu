// Rows of tiny cells that are rearranged, padded or laid backwards: pixels, mostly.
//
// A vector's pattern depends only on its phase, the place in a cell where it begins. For each
// phase a table says which 24 bytes to load, and how to permute them in registers. Wide pads that
// mirror or repeat cells have a second set of patterns.

#include <cstdlib>

#include "cuda/remap/rows.cuh"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "remap.shuffles"};

constexpr int kMaxPhases = 32;
constexpr int kWindowBytes = 24;

// Bytes 0 to 23 are the window's, and 24 to 31 the fill value's. Three rounds of __byte_perm pick
// an output word from those: by bits 0 to 2 of each byte's number, then by bit 3, then by bit 4.
struct alignas(16) Pattern {
  uint32_t rounds_1_and_2[4];  // per output word: two selectors
  uint16_t round_3[4];
  int32_t start;   // the window's first unit, from the source of the vector's first cell
  uint32_t bytes;  // how much of the window is used
};

// __byte_perm without its masking of the selector, whose nibbles are all below 8 here.
__device__ __forceinline__ uint32_t permute(uint32_t a, uint32_t b, uint32_t selector) {
  uint32_t picked;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(a), "r"(b), "r"(selector));
  return picked;
}

struct ShuffleTable {
  Pattern patterns[2 * kMaxPhases];
  uint32_t count;
  int reads_pads;
};

template <class UnitType, class IndexType>
struct ShuffleReader {
  using Unit = UnitType;
  using Index = IndexType;
  using Table = ShuffleTable;

  // The window is loaded as the four aligned pairs of words around it.
  static constexpr uint32_t kUnitsBefore = 8 / sizeof(Unit) - 1;
  static constexpr uint32_t kUnitsAfter = 32 / sizeof(Unit);

  struct Loads {
    uint2 pairs[4];
    uint32_t skew;  // bytes from the first pair to the window
  };

  const Pattern* patterns;
  const bool reads_pads;

  // Lanes read different phases at once, which shared memory serves and the constant bank does not.
  __device__ explicit ShuffleReader(const Table& table) : reads_pads(table.reads_pads) {
    __shared__ Pattern copies[2 * kMaxPhases];
    if (threadIdx.x < table.count) copies[threadIdx.x] = table.patterns[threadIdx.x];
    __syncthreads();
    patterns = copies;
  }

  template <int N>
  __device__ __forceinline__ void find(const Rows<Index>& rows, const Index (&column)[N],
                                       Index (&offset)[N], uint32_t (&phase)[N]) const {
    if (reads_pads) return find_with_pads(rows, column, offset, phase);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      Index cell = column[j] - rows.first;
      const bool interior = cell < rows.interior_starts;
      cell = interior ? cell : 0;
      phase[j] = rows.cell().length.split(cell);
      const Index window = offset[j] + cell * rows.line().stride + patterns[phase[j]].start;
      offset[j] = interior ? window : kNoSource<Index>;
    }
  }

  template <int N>
  __device__ __forceinline__ void find_with_pads(const Rows<Index>& rows, const Index (&column)[N],
                                                 Index (&offset)[N], uint32_t (&phase)[N]) const {
    const AxisMap<Index>& line = rows.line();
    Index first[N];
    Index last[N];
    Index steps[N];
    Index unused[N] = {};
#pragma unroll
    for (int j = 0; j < N; ++j) {
      first[j] = column[j];
      phase[j] = rows.cell().length.split(first[j]);
      last[j] = rows.cell().length.quotient(column[j] + kUnitsPerVector<Unit> - 1);
      steps[j] = last[j] - first[j];
    }
    line.to_sources(first, unused);
    line.to_sources(last, unused);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      // Indices move by at most 1, so only an unbroken run gets as far as either of these.
      const Index distance = last[j] - first[j];
      const bool forwards = distance == steps[j];
      const bool in_pad = !forwards & (distance == line.slope * steps[j]);
      phase[j] += in_pad ? rows.cell().length.divisor : 0;
      const Index window = offset[j] + first[j] * line.stride + patterns[phase[j]].start;
      offset[j] = forwards | in_pad ? window : kNoSource<Index>;
    }
  }

  __device__ __forceinline__ Loads load(bool wanted, const Unit* window, uint32_t phase) const {
    Loads loads;
    loads.skew = misalignment(window, 8);
    const uint32_t bytes = wanted ? loads.skew + patterns[phase].bytes : 0;
#pragma unroll
    for (uint32_t k = 0; k < 4; ++k) {
      loads.pairs[k] = load_if(8 * k < bytes, aligned_down<uint2>(window) + k);
    }
    return loads;
  }

  __device__ __forceinline__ uint4 assemble(const Rows<Index>& rows, const Loads& loads,
                                            uint32_t phase) const {
    uint32_t w[7];
#pragma unroll
    for (int k = 0; k < 7; ++k) {
      const auto word = [&](int n) { return n % 2 ? loads.pairs[n / 2].y : loads.pairs[n / 2].x; };
      w[k] = loads.skew & 4 ? word(k + 1) : word(k);
    }
    if constexpr (sizeof(Unit) < 4) {
#pragma unroll
      for (int k = 0; k < 6; ++k) w[k] = __funnelshift_r(w[k], w[k + 1], 8 * loads.skew);
    }
    const Pattern pattern = patterns[phase];
    const auto pick = [&](int k) {
      const uint32_t first = pattern.rounds_1_and_2[k];
      const uint32_t second = first >> 16;
      const uint32_t low = permute(permute(w[0], w[1], first), permute(w[2], w[3], first), second);
      const uint32_t high = permute(permute(w[4], w[5], first), rows.fill.x, second);
      return permute(low, high, pattern.round_3[k]);
    };
    return make_uint4(pick(0), pick(1), pick(2), pick(3));
  }
};

// The pattern of the vector that begins at byte `phase` of a cell. False if it reads too widely.
bool make_pattern(const std::vector<ByteSource>& cell, int64_t stride, int64_t phase, int64_t unit,
                  Pattern& pattern) {
  ByteSource bytes[kVectorBytes];
  int64_t low = INT64_MAX;
  int64_t high = INT64_MIN;
  for (int k = 0; k < kVectorBytes; ++k) {
    bytes[k] = cell[(phase + k) % cell.size()];
    bytes[k].offset += (phase + k) / static_cast<int64_t>(cell.size()) * stride;
    if (bytes[k].fill) continue;
    low = std::min(low, bytes[k].offset);
    high = std::max(high, bytes[k].offset + 1);
  }
  if (low > high) low = high = 0;
  if (high - low > kWindowBytes || std::abs(low) > INT32_MAX) return false;

  pattern = {{}, {}, static_cast<int32_t>(low / unit), static_cast<uint32_t>(high - low)};
  for (int k = 0; k < kVectorBytes; ++k) {
    const uint32_t number = bytes[k].fill ? kWindowBytes : bytes[k].offset - low;
    const uint32_t place = k % 4;
    const auto selector = [&](uint32_t bit) {
      return (place + (number & bit ? 4 : 0)) << 4 * place;
    };
    pattern.rounds_1_and_2[k / 4] |= (number & 7) << 4 * place | selector(8) << 16;
    pattern.round_3[k / 4] |= selector(16);
  }
  return true;
}

}  // namespace

RowsKernel plan_shuffles(const RemapLayout& layout) {
  if (layout.item > 4 || layout.rank() < 2 || layout.rank() > kFewAxes) return {};
  const int64_t phases = layout.axes.back().length();
  if (phases > kMaxPhases) return {};
  const std::vector<ByteSource> cell = byte_sources(layout, layout.rank() - 1);
  const Axis& line = layout.axes[layout.rank() - 2];
  ShuffleTable table{};
  const auto add_patterns = [&](int64_t stride) {
    for (int64_t phase = 0; phase < phases; ++phase) {
      Pattern& pattern = table.patterns[table.count++];
      if (!make_pattern(cell, stride, phase * layout.item, layout.item, pattern)) return false;
    }
    return true;
  };
  if (!add_patterns(line.in_stride)) return {};
  table.reads_pads =
      has_wide_pads(line, cell.size()) &&
      (line.mode == Mode::wrap || add_patterns(line.mode == Mode::edge ? 0 : -line.in_stride));
  return {layout.item == 1   ? make_rows_kernel<ShuffleReader, uint8_t>(kName, layout, table)
          : layout.item == 2 ? make_rows_kernel<ShuffleReader, uint16_t>(kName, layout, table)
                             : make_rows_kernel<ShuffleReader, uint32_t>(kName, layout, table),
          edge_units(layout, table.reads_pads)};
}

}  // namespace pyops::cuda

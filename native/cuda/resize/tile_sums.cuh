#pragma once

// The two steps in which a block of resize's tiles makes a few quads.
//
// First a thread owns a vector of the input's cells, and sums the input's rows for a whole quad. It
// leaves each cell's four sums side by side in shared memory. Then a thread owns one cell of the
// result's row, sums its taps for the whole quad at once, and finishes and stores the four.

#include "cuda/resize/tile.cuh"

namespace pyops::cuda {

// An unsigned cell is used as the denormal float that has its bits, which needs no conversion. The
// weights make up for that.
constexpr double kRowScale = 0x1p100, kColumnScale = 0x1p49;

// The first step, for kWidth neighbouring cells at a time. Unless they are an aligned vector they
// are loaded one by one.
template <class In, int kWidth, bool kIsAligned, bool kHasDepth>
class RowSums {
  using Real = typename Tile<In>::Real;
  using Quad = typename Tile<In>::Quad;
  using Task = typename Tile<In>::Task;

  static constexpr int kParts = kIsAligned ? 1 : kWidth;
  using Part = Word<kWidth / kParts * sizeof(In)>;

  static constexpr int kListed = RowTaps<Real>::kTaps;
  static constexpr int kTaps = kParts == 1 && sizeof(Part) < 16 ? 2 * kListed : kListed;  // at once

 public:
  static __device__ __noinline__ void make(int side, int quads) {
    Tile<In>& tile = Tile<In>::own();
    for (uint32_t item = threadIdx.x; item < quads * tile.vectors.divisor; item += kBlockThreads) {
      uint32_t quad = item;
      uint32_t cell = tile.vectors.split(quad) * kWidth;
      if (kParts > 1) cell = min(cell, tile.last_cells);  // so the last repeats a few
      const Task& task = tile.tasks[side][quad];
      const char* from = task.input + cell * sizeof(In);
      if (!tile.is_one_run) {
        from = task.input + cell / tile.channels * tile.column_stride +
               cell % tile.channels * tile.channel_stride;
      }
      RowSums own;
      for_layers(from, [&](const char* cells, Real scale) { own.add_rows(task, cells, scale); });
      if (!own.is_finite()) {
        own = {};
        for_layers(from,
                   [&](const char* cells, Real scale) { own.add_used_rows(task, cells, scale); });
      }
      const int repeated = kParts > 1 ? (item * kWidth - quad * tile.cells) - cell : 0;
#pragma unroll
      for (int k = 0; k < kWidth; ++k) {
        if (k >= repeated) tile.sum_at(item * kWidth + k - repeated) = own.sums_[k];
      }
    }
  }

 private:
  template <class Visit>
  static __device__ __forceinline__ void for_layers(const char* from, Visit visit) {
    const Tile<In>& tile = Tile<In>::own();
#pragma unroll 1
    for (int layer = 0; layer < (kHasDepth ? tile.layers : 1); ++layer, from += tile.depth_stride)
      visit(from, kHasDepth ? tile.depth_weights[layer] : 1);
  }

  __device__ __forceinline__ void add_rows(const Task& task, const char* from, Real scale) {
    const int32_t stride = Tile<In>::own().row_stride;
    const RowTaps<Real>* taps = task.taps;
#pragma unroll 1
    for (int left = task.tap_count; left > 0; left -= kTaps, taps += kTaps / kListed) {
      Part loaded[kTaps][kParts];
#pragma unroll
      for (int t = 0; t < kTaps; t += kListed) {
        const auto rows =
            *reinterpret_cast<const Pack<int, kListed>*>(taps[t < left ? t / kListed : 0].rows);
#pragma unroll
        for (int j = 0; j < kListed; ++j)
          load(t + j == 0 || t + j < left, stepped(from, rows.cells[j], stride), loaded[t + j]);
      }
      __syncwarp(__activemask());  // or the compiler waits for each load before it starts the next
#pragma unroll
      for (int t = 0; t < kTaps; ++t) {
        if (t > 0 && t >= left) break;
        add<false>(loaded[t], taps[t / kListed].weights[t % kListed].of_row, scale);
      }
    }
  }

  // A NaN or an infinity spoils all four rows, since add_rows multiplies it by their zeros too.
  __device__ __forceinline__ bool is_finite() const {
    Real all = 0;
#pragma unroll
    for (int k = 0; k < kWidth; ++k) all += sums_[k].cells[0];
    return std::is_integral_v<In> || all - all == 0;
  }

  __device__ __forceinline__ void add_used_rows(const Task& task, const char* from, Real scale) {
#pragma unroll 1
    for (int t = 0; t < task.tap_count; ++t) {
      const RowTaps<Real>& taps = task.taps[t / kListed];
      Part loaded[kParts];
      load(true, stepped(from, taps.rows[t % kListed], Tile<In>::own().row_stride), loaded);
      add<true>(loaded, taps.weights[t % kListed].of_row, scale);
    }
  }

  static __device__ __forceinline__ void load(bool wanted, const char* from,
                                              Part (&parts)[kParts]) {
#pragma unroll
    for (int k = 0; k < kParts; ++k)
      parts[k] = load_if(wanted, reinterpret_cast<const Part*>(from) + k);
  }

  template <bool kSkipsZeros>
  __device__ __forceinline__ void add(const Part (&parts)[kParts], const Real* listed, Real scale) {
    const Quad weights = *reinterpret_cast<const Quad*>(listed);
#pragma unroll
    for (int r = 0; r < kQuadRows; ++r) {
      if (kSkipsZeros && weights.cells[r] == 0) continue;
#pragma unroll
      for (int k = 0; k < kWidth; ++k)
        sums_[k].cells[r] += weights.cells[r] * scale * cell_of(parts[k % kParts], k / kParts);
    }
  }

  static __device__ __forceinline__ Real cell_of(Part part, int k) {
    constexpr int kCells = kWidth / kParts;
    if constexpr (std::is_same_v<In, uint8_t> && kCells == 4) {
      return __uint_as_float(__byte_perm(part, 0, 0x4440 + k));
    } else if constexpr (std::is_same_v<In, BFloat16> && kCells == 4) {
      const uint32_t pair = k < 2 ? part.x : part.y;
      return __uint_as_float(k % 2 == 0 ? pair << 16 : pair & 0xffff0000);
    } else if constexpr (std::is_unsigned_v<In>) {
      return __uint_as_float(bit_cast<Pack<In, kCells>>(part).cells[k]);
    } else {
      return number_cast<Real>(bit_cast<Pack<In, kCells>>(part).cells[k]);
    }
  }

  Quad sums_[kWidth] = {};
};

template <class In, bool kHasDepth>
__device__ __forceinline__ void sum_rows(int side, int quads) {
  const Tile<In>& tile = Tile<In>::own();
  if (tile.cells == 0) return;
  tile.is_aligned ? RowSums<In, Tile<In>::kCells, true, kHasDepth>::make(side, quads)
  : tile.has_runs ? RowSums<In, Tile<In>::kCells, false, kHasDepth>::make(side, quads)
                  : RowSums<In, 1, false, kHasDepth>::make(side, quads);
}

// The second step. A thread keeps its cell, or the three of a pixel, and takes every few quads.
template <class In, class Out, int kChannels>
class ColumnSums {
  using Real = typename Tile<In>::Real;
  using Quad = typename Tile<In>::Quad;
  using Task = typename Tile<In>::Task;

 public:
  static __device__ __noinline__ void make(int side, int quads) {
    Tile<In>& tile = Tile<In>::own();
    const uint32_t row_threads = tile.row_threads.divisor;
    uint32_t team = threadIdx.x, teams = kBlockThreads;
    uint32_t cell = tile.row_threads.split(team);
    tile.row_threads.split(teams);
    teams = max(teams, 1);
    const int channels = kChannels > 1 ? kChannels : tile.channels;
#pragma unroll 1
    for (; cell < row_threads && team < teams; cell += kBlockThreads) {
      uint32_t column = cell, channel = 0;
      if (kChannels == 1 && channels > 1) {
        channel = tile.inner.split(column);
        if (tile.channels_first) column ^= channel, channel ^= column, column ^= channel;
      }
      const int2 taps = tile.column_taps_of[column];
      column += tile.first_column;
      const Real* const weights =
          stepped(tile.near_column_weights + column % kColumnGroup, int(column) & -kColumnGroup,
                  tile.column_taps * sizeof(Real));
#pragma unroll 1
      for (int quad = team; quad < quads; quad += teams) {
        ColumnSums own;
        own.add(tile, quad * tile.cells + taps.x * channels + channel + tile.skew, channels,
                weights, taps.y);
        own.store(tile, tile.tasks[side][quad], column, channel, taps.y < 0);
      }
    }
  }

 private:
  __device__ __forceinline__ void add(Tile<In>& tile, uint32_t place, int step, const Real* weights,
                                      int taps) {
#pragma unroll(kChannels > 1 ? 1 : 2)
    for (; taps > 0; --taps, place += step, weights += kColumnGroup) {
      const Real weight = *weights;
#pragma unroll
      for (int k = 0; k < kChannels; ++k) {
        const Quad term = tile.sum_at(place + k);
#pragma unroll
        for (int r = 0; r < kQuadRows; ++r) sums_[k].cells[r] += weight * term.cells[r];
      }
    }
  }

  // Keeps integers in their range, fills what is outside, and normalises.
  __device__ __forceinline__ void store(const Tile<In>& tile, const Task& task, int column,
                                        int channel, bool is_outside) {
    if constexpr (std::is_integral_v<In>) {
      constexpr int kMost = std::make_unsigned_t<In>(-1) >> std::is_signed_v<In>;
      for_sums([](Real& sum, int, int) {
        sum = fminf(fmaxf(sum, std::is_signed_v<In> ? ~kMost : 0), kMost);
      });
    }
    if (tile.has_outside) {
      for_sums([&](Real& sum, int k, int r) {
        if (is_outside || tile.is_outside || (task.outside_rows >> r & 1))
          sum = tile.constants[channel + k];
      });
    }
    if (tile.normalises) {
      for_sums([&](Real& sum, int k, int) {
        sum = (sum - tile.means[channel + k]) * tile.scales[channel + k];
      });
    }
    const int32_t row_stride = tile.result_row_stride, channel_stride = tile.result_channel_stride;
    char* const to =
        stepped(stepped(task.result, column, tile.result_column_stride), channel, channel_stride);
    const int rows = task.rows;
    for_sums([&](Real& sum, int k, int r) {
      char* const own = k == 0 ? to : stepped(to, k, channel_stride);
      store_if(r == 0 || r < rows,
               reinterpret_cast<Out*>(r == 0 ? own : stepped(own, r, row_stride)), rounded(sum));
    });
  }

  template <class Visit>
  __device__ __forceinline__ void for_sums(Visit visit) {
#pragma unroll
    for (int k = 0; k < kChannels; ++k) {
#pragma unroll
      for (int r = 0; r < kQuadRows; ++r) visit(sums_[k].cells[r], k, r);
    }
  }

  static __device__ __forceinline__ Out rounded(Real value) {
    if constexpr (std::is_integral_v<Out>) {
      return __float_as_uint(value + 0x1.8p23f);  // the sum rounds, and has the integer's low bits
    } else {
      return number_cast<Out>(value);
    }
  }

  Quad sums_[kChannels] = {};
};

template <class In, int kChannels>
__device__ __forceinline__ void sum_columns(DType dtype, int side, int quads) {
  if constexpr (sizeof(In) == 8) {
    ColumnSums<In, double, kChannels>::make(side, quads);
  } else if (dtype.kind == Kind::bfloat) {
    ColumnSums<In, BFloat16, kChannels>::make(side, quads);
  } else if (dtype.kind == Kind::real) {
    dtype.size == 2 ? ColumnSums<In, Half, kChannels>::make(side, quads)
                    : ColumnSums<In, float, kChannels>::make(side, quads);
  } else if constexpr (std::is_integral_v<In>) {
    ColumnSums<In, In, kChannels>::make(side, quads);
  }
}

// Only bytes come as pixels often enough to pay for more code.
template <class In>
__device__ __forceinline__ bool takes_pixels() {
  return sizeof(In) == 1 && Tile<In>::own().channels == 3;
}

}  // namespace pyops::cuda

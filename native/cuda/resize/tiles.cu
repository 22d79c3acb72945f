// resize for any windows and ratios: shrinking, the gradient of growing, and crops that normalise.
//
// A block owns some columns, rows and channels of a few planes of one window. It works out their
// weights in shared memory, and then makes a few quads at a time. A quad is four rows of the
// result.
//
// First a thread owns a vector of the input's cells, and for each row of a quad sums the input's
// rows. It leaves each cell's four sums side by side in shared memory. Then a thread owns one cell
// of the result's row, sums its taps for the whole quad at once, and finishes and stores the four.

#include <algorithm>

#include "core/divider.h"
#include "cuda/resize/kernels.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {
namespace {

constexpr int kQuadRows = 4;
constexpr int kMostOtherAxes = 2;
constexpr int kMostPassCells = 1 << 17;  // for SmallDivider

struct TileArgs {
  ResizeCall call;
  TileRoom room;
  CropAxis channels, plane, others[kMostOtherAxes];
  int32_t tile_columns, tile_rows, tile_planes;
  bool channels_first;  // in the result
  bool finishes;

  // A block's number counts these, from the fastest, and then the windows.
  Divider<uint32_t> channel_tiles, column_tiles, row_tiles, depths, plane_tiles,
      other_cells[kMostOtherAxes];
};

// For products of the two numbers below 2^31.
struct SmallDivider {
  uint32_t divisor, multiplier;

  __device__ explicit SmallDivider(uint32_t own)
      : divisor(own), multiplier(0x80000000u / own + 1) {}

  __device__ __forceinline__ uint32_t split(uint32_t& number) const {
    const uint32_t whole = number;
    number = __umulhi(2 * whole, multiplier);
    return whole - number * divisor;
  }
};

template <class In>
class Tile {
 public:
  using Real = std::conditional_t<sizeof(In) == 8, double, float>;
  using Quad = Pack<Real, kQuadRows>;

  static constexpr int kCells = sizeof(In) == 8 ? 2 : 4;  // of a vector
  static constexpr int kShare = sizeof(Real) / sizeof(float);

  struct Shared {
    Quad sums[kTileQuads / kShare];
    Quad row_weights[kTileRowWeights / kShare];        // by quad, depth's tap and tap
    Real column_weights[kTileColumnWeights / kShare];  // by tap and column
    int2 columns[kMostTileColumns];                    // the first tap, and the count or -1
    alignas(16) int first_taps[kMostTileRows], tap_counts[kMostTileRows];  // of the rows, likewise
    Real constants[kMostTileChannels], means[kMostTileChannels], scales[kMostTileChannels];
    Stretch x, y, z;
    Taps depth;
    int most_taps[3];
    int first_read, end_read;  // of the columns
  };

  __device__ __forceinline__ Tile(const TileArgs& args, Shared& shared)
      : args_(args), shared_(shared) {
    const ResizeCall& call = args.call;
    uint32_t block = blockIdx.x;
    const int first_channel = args.channel_tiles.split(block) * args.room.channels;
    first_column_ = args.column_tiles.split(block) * args.tile_columns;
    first_row_ = args.row_tiles.split(block) * args.tile_rows;
    depth_ = args.depths.split(block);
    const int64_t first_plane = int64_t{args.plane_tiles.split(block)} * args.tile_planes;
    const int64_t others[] = {args.other_cells[0].split(block), args.other_cells[1].split(block)};
    window_ = block;
    channels_ = lesser<int64_t>(args.room.channels, args.channels.length - first_channel);
    planes_ = lesser<int64_t>(args.tile_planes, args.plane.length - first_plane);

    input_ = call.input_of(window_);
    result_ = call.result_at(window_) + depth_ * call.result_stride(args.room.z);
    CropPlace place(call, window_);
    const auto move = [&](const CropAxis& axis, int64_t cells) {
      input_ += cells * call.input_stride(axis, window_);
      result_ += cells * call.result_stride(axis);
      place.move(axis, cells);
    };
    move(args.channels, first_channel), move(args.plane, first_plane);
    move(args.others[0], others[0]), move(args.others[1], others[1]);
    read_window(place);
  }

  // The window's ratio decides how many columns and rows fit shared memory at once.
  __device__ __forceinline__ void make() {
    const TileRoom& room = args_.room;
    const int x_taps = shared_.most_taps[0], y_taps = shared_.most_taps[1] * shared_.most_taps[2];
    if (!room.holds(x_taps, shared_.most_taps[1], shared_.most_taps[2])) return;
    const int all_columns =
        lesser<int64_t>(args_.tile_columns, args_.call.result_cells(room.x) - first_column_);
    const int all_rows =
        lesser<int64_t>(args_.tile_rows, args_.call.result_cells(room.y) - first_row_);
    int most_columns = min(all_columns, room.column_weights / max(x_taps, 1));
    while (most_columns > 1 &&
           shared_.x.most_taps(most_columns) * channels_ + room.slack > room.quads) {
      most_columns = most_columns * 3 / 4;
    }
    most_columns = (all_columns - 1) / ((all_columns - 1) / most_columns + 1) + 1;
    const int most_rows = room.row_weights / max(y_taps, 1) * kQuadRows;
    for (int column = 0; column < all_columns; column += most_columns) {
      columns_ = min(most_columns, all_columns - column);
      weigh_columns(first_column_ + column);
      for (int row = 0; row < all_rows; row += most_rows) {
        rows_ = min(most_rows, all_rows - row);
        if (column == 0 || most_rows < all_rows) weigh_rows(first_row_ + row);
        __syncthreads();
        make_quads(result_ + (first_column_ + column) * args_.call.result_stride(room.x) +
                   (first_row_ + row) * args_.call.result_stride(room.y));
      }
    }
  }

 private:
  // An unsigned cell is used as the denormal float that has its bits, which needs no conversion.
  // The weights make up for that.
  static constexpr bool kIsDenormal = std::is_unsigned_v<In>;
  static constexpr Real kRowScale = kIsDenormal ? 0x1p100 : 1,
                        kColumnScale = kIsDenormal ? 0x1p49 : 1;

  static __device__ __forceinline__ Real real_of(In cell) {
    if constexpr (kIsDenormal) {
      return __uint_as_float(cell);
    } else {
      return number_cast<Real>(cell);
    }
  }

  // Spreads the quads over the banks, whether a warp steps by 1, 2, 4 or 8.
  __device__ __forceinline__ Quad& sum_at(uint32_t place) const {
    return shared_.sums[place ^ (place >> 3 & 7)];
  }

  // A warp for each axis, and one for the channels' values.
  __device__ __forceinline__ void read_window(CropPlace place) {
    const ResizeCall& call = args_.call;
    const int warp = threadIdx.x / kWarpThreads, lane = threadIdx.x % kWarpThreads;
    if (warp < 3 && lane == 0) {
      Stretch& own = (&shared_.x)[warp] = call.stretch((&args_.room.x)[warp], window_);
      shared_.most_taps[warp] = own.most_taps();
      if (warp == 2) {
        shared_.depth = own.taps_of(depth_);
        shared_.depth.end = lesser(shared_.depth.end, shared_.depth.first + shared_.most_taps[2]);
      }
    } else if (warp == 3 && lane < channels_ && args_.finishes) {
      place.move(args_.channels, lane);
      const DType word{Kind::unsigned_integer, false, sizeof(In)};
      shared_.constants[lane] = read_real(place.constant, call.moves ? word : call.constant.dtype);
      shared_.means[lane] = call.mean.real<Real>(place.mean);
      shared_.scales[lane] = 1 / call.std.real<Real>(place.std);
    }
    __syncthreads();
    input_ += shared_.depth.first * call.input_stride(args_.room.z, window_);
  }

  // Calls take(cell, taps, first_tap, step) with a team of threads for each of so many cells.
  template <class Take>
  __device__ __forceinline__ void for_cells(const Stretch& stretch, int first, int count,
                                            int most_taps, Take take) const {
    const int team = min(max(kBlockThreads / count, 1), max(most_taps, 1));
    const int cell = threadIdx.x / team;
    if (cell >= count) return;
    Taps taps = stretch.taps_of(first + cell);
    taps.end = lesser(taps.end, taps.first + most_taps);
    take(cell, taps, threadIdx.x % team, team);
  }

  __device__ __forceinline__ void weigh_columns(int first) {
    if (threadIdx.x == 0) shared_.first_read = INT32_MAX, shared_.end_read = 0;
    __syncthreads();
    for_cells(shared_.x, first, columns_, shared_.most_taps[0],
              [&](int cell, const Taps& taps, int tap, int team) {
                if (tap == 0)
                  shared_.columns[cell] =
                      make_int2(taps.first, taps.is_outside ? -1 : taps.count());
                if (tap == 0 && taps.count() > 0) {
                  atomicMin(&shared_.first_read, int(taps.first)),
                      atomicMax(&shared_.end_read, int(taps.end));
                }
                for (; tap < taps.count(); tap += team) {
                  shared_.column_weights[tap * columns_ + cell] =
                      kColumnScale * shared_.x.weight(taps, first + cell, taps.first + tap);
                }
              });
  }

  // The weights of the depth are multiplied in. Those past a row's last tap are 0.
  __device__ __forceinline__ void weigh_rows(int first) {
    const int most = shared_.most_taps[1], layers = shared_.depth.count();
    const int padded = (rows_ + kQuadRows - 1) / kQuadRows * kQuadRows;
    for_cells(shared_.y, first, padded, most, [&](int row, const Taps& taps, int tap, int team) {
      const int count = row < rows_ ? taps.count() : 0;
      if (tap == 0) {
        shared_.first_taps[row] = count > 0 ? taps.first : 0;
        shared_.tap_counts[row] = taps.is_outside || shared_.depth.is_outside ? -1 : count;
      }
      for (; tap < most; tap += team) {
        const double weight =
            tap < count ? shared_.y.weight(taps, first + row, taps.first + tap) : 0;
        for (int layer = 0; layer < layers; ++layer) {
          shared_.row_weights[(row / kQuadRows * layers + layer) * most + tap]
              .cells[row % kQuadRows] =
              kRowScale * weight *
              shared_.z.weight(shared_.depth, depth_, shared_.depth.first + layer);
        }
      }
    });
  }

  __device__ __forceinline__ void make_quads(char* result) {
    const ResizeCall& call = args_.call;
    constexpr int kBytes = kCells * sizeof(In);
    const int64_t column_stride = call.input_stride(args_.room.x, window_);
    const int64_t channel_stride = call.input_stride(args_.channels, window_);
    Strides strides{
        channel_stride, column_stride, int32_t(call.input_stride(args_.room.y, window_)),
        call.input_stride(args_.room.z, window_), call.input_stride(args_.plane, window_)};
    const int first_read = min(shared_.first_read, shared_.end_read);
    int cells = (shared_.end_read - first_read) * channels_;

    // Vectors are read if each is aligned, and lies inside the row.
    const bool has_channels = channels_ == 1 || channel_stride == sizeof(In);
    const bool is_one_run = has_channels && column_stride == channels_ * int{sizeof(In)};
    const uint64_t bits = reinterpret_cast<uintptr_t>(input_) | strides.row | strides.depth |
                          strides.plane |
                          (is_one_run ? shared_.x.read_cells() * column_stride
                                      : column_stride | channels_ * sizeof(In));
    const bool reads_vectors = has_channels && bits % kBytes == 0;
    const int skew = reads_vectors && is_one_run ? uint32_t(first_read) * channels_ % kCells : 0;
    if (reads_vectors) cells = (cells + skew + kCells - 1) / kCells * kCells;
    cells = min(cells, args_.room.quads);
    const char* const input = input_ + first_read * column_stride - skew * int{sizeof(In)};
    strides.is_one_run = is_one_run;

    const SmallDivider quads((rows_ + kQuadRows - 1) / kQuadRows);
    const int all = quads.divisor * planes_;
    const int most = min(args_.room.quads / max(cells, 1), kMostPassCells / (columns_ * channels_));
    const int at_once = (all - 1) / ((all - 1) / most + 1) + 1;
    const bool reads = shared_.end_read > 0;
    for (int first = 0; first < all; first += at_once) {
      const Pass pass{quads, first, min(at_once, all - first), cells};
      if (reads)
        reads_vectors ? sum_rows<kCells>(pass, input, strides) : sum_rows<1>(pass, input, strides);
      __syncthreads();
      sum_columns(pass, skew - uint32_t(first_read) * channels_, result);
      __syncthreads();
    }
  }

  // The input's.
  struct Strides {
    int64_t channel, column;
    int32_t row;
    int64_t depth, plane;
    bool is_one_run = false;  // the cells of a row are all neighbours
  };

  // The quads that are made at once, which are counted through all planes. Each has so many
  // `cells`.
  struct Pass {
    SmallDivider quads;
    int first, count, cells;
  };

  template <int kWidth>
  __device__ __forceinline__ void sum_rows(const Pass& pass, const char* input,
                                           const Strides& strides) const {
    using Vector = Word<kWidth * sizeof(In)>;
    const SmallDivider vectors(pass.cells / kWidth), channels(channels_);

    const int most = shared_.most_taps[1], layers = shared_.depth.count();
    for (uint32_t item = threadIdx.x; item < pass.count * vectors.divisor; item += kBlockThreads) {
      uint32_t plane = item;
      uint32_t cell = vectors.split(plane) * kWidth;
      plane += pass.first;
      const uint32_t quad = pass.quads.split(plane);
      const char* from = input + plane * strides.plane;
      if (strides.is_one_run) {
        from += cell * sizeof(In);
      } else {
        from += channels.split(cell) * strides.channel;
        from += cell * strides.column;
      }
      const auto firsts = reinterpret_cast<const Pack<int, kQuadRows>*>(shared_.first_taps)[quad];
      const auto counts = reinterpret_cast<const Pack<int, kQuadRows>*>(shared_.tap_counts)[quad];
      const int taps =
          max(max(counts.cells[0], counts.cells[1]), max(counts.cells[2], counts.cells[3]));
      Quad sums[kWidth] = {};
      const Quad* weights = shared_.row_weights + quad * layers * most;
#pragma unroll 1
      for (int layer = 0; layer < layers; ++layer, from += strides.depth, weights += most) {
#pragma unroll(sizeof(Vector) < 16 ? 2 : 1)
        for (int tap = 0; tap < taps; ++tap) {
          Vector loaded[kQuadRows];
#pragma unroll
          for (int r = 0; r < kQuadRows; ++r) {
            const char* const cells = from + int64_t{firsts.cells[r] + tap} * strides.row;
            loaded[r] = load_if(tap < counts.cells[r], reinterpret_cast<const Vector*>(cells));
          }
          const Quad weight = weights[tap];
#pragma unroll
          for (int r = 0; r < kQuadRows; ++r) {
#pragma unroll
            for (int k = 0; k < kWidth; ++k)
              sums[k].cells[r] += weight.cells[r] * cell_of<kWidth>(loaded[r], k);
          }
        }
      }
#pragma unroll
      for (int k = 0; k < kWidth; ++k) sum_at(item * kWidth + k) = sums[k];
    }
  }

  template <int kWidth, class Vector>
  static __device__ __forceinline__ Real cell_of(Vector vector, int k) {
    if constexpr (std::is_same_v<In, uint8_t> && kWidth == 4) {
      return __uint_as_float(__byte_perm(vector, 0, 0x4440 + k));
    } else if constexpr (std::is_same_v<In, BFloat16> && kWidth == 4) {
      const uint32_t pair = k < 2 ? vector.x : vector.y;
      return __uint_as_float(k % 2 == 0 ? pair << 16 : pair & 0xffff0000);
    } else {
      return real_of(bit_cast<Pack<In, kWidth>>(vector).cells[k]);
    }
  }

  __device__ __forceinline__ void sum_columns(const Pass& pass, uint32_t skew, char* result) const {
    const DType dtype = args_.call.result_dtype();
    if constexpr (sizeof(Real) == 8) {
      sum_columns_to<double>(pass, skew, result);
    } else if (dtype.kind == Kind::bfloat) {
      sum_columns_to<BFloat16>(pass, skew, result);
    } else if (dtype.kind == Kind::real) {
      dtype.size == 2 ? sum_columns_to<Half>(pass, skew, result)
                      : sum_columns_to<float>(pass, skew, result);
    } else if constexpr (std::is_integral_v<In>) {
      sum_columns_to<In>(pass, skew, result);
    }
  }

  template <class Out>
  __device__ __forceinline__ void sum_columns_to(const Pass& pass, uint32_t skew,
                                                 char* result) const {
    const ResizeCall& call = args_.call;
    const SmallDivider inner(args_.channels_first ? columns_ : channels_),
        row_cells(columns_ * channels_);
    const int64_t plane_stride = call.result_stride(args_.plane);
    const int32_t row_stride = call.result_stride(args_.room.y),
                  column_stride = call.result_stride(args_.room.x);
    const int32_t channel_stride = call.result_stride(args_.channels);
    for (uint32_t item = threadIdx.x; item < pass.count * row_cells.divisor;
         item += kBlockThreads) {
      uint32_t plane = item;
      uint32_t outer = row_cells.split(plane);
      const uint32_t fastest = inner.split(outer);
      const int column = args_.channels_first ? fastest : outer,
                channel = args_.channels_first ? outer : fastest;
      const int2 taps = shared_.columns[column];
      uint32_t place = plane * pass.cells + taps.x * channels_ + channel + skew;
      Quad sums{};
      const Real* weights = shared_.column_weights + column;
#pragma unroll 2
      for (int tap = 0; tap < taps.y; ++tap, place += channels_, weights += columns_) {
        const Quad term = sum_at(place % (kTileQuads / kShare));
#pragma unroll
        for (int r = 0; r < kQuadRows; ++r) sums.cells[r] += *weights * term.cells[r];
      }
      plane += pass.first;
      const int quad = pass.quads.split(plane), row = quad * kQuadRows;
      if (args_.finishes) finish(sums, quad, channel, taps.y < 0);
      char* const to = result + plane * plane_stride + int64_t{row} * row_stride +
                       int64_t{column} * column_stride + int64_t{channel} * channel_stride;
#pragma unroll
      for (int r = 0; r < kQuadRows; ++r) {
        if (row + r < rows_)
          *reinterpret_cast<Out*>(to + int64_t{r} * row_stride) = rounded<Out>(sums.cells[r]);
      }
    }
  }

  // Keeps integers in their range, fills what is outside, and normalises.
  __device__ __forceinline__ void finish(Quad& sums, int quad, int channel, bool is_outside) const {
    const auto counts = reinterpret_cast<const Pack<int, kQuadRows>*>(shared_.tap_counts)[quad];
    const Real constant = shared_.constants[channel], mean = shared_.means[channel],
               scale = shared_.scales[channel];
#pragma unroll
    for (int r = 0; r < kQuadRows; ++r) {
      Real sum = sums.cells[r];
      if constexpr (std::is_integral_v<In>) {
        constexpr int kMost = std::make_unsigned_t<In>(-1) >> std::is_signed_v<In>;
        sum = fminf(fmaxf(sum, std::is_signed_v<In> ? ~kMost : 0), kMost);
      }
      sums.cells[r] = ((is_outside || counts.cells[r] < 0 ? constant : sum) - mean) * scale;
    }
  }

  template <class Out>
  static __device__ __forceinline__ Out rounded(Real value) {
    if constexpr (std::is_integral_v<Out>) {
      return __float_as_uint(value + 0x1.8p23f);  // the sum rounds, and has the integer's low bits
    } else {
      return number_cast<Out>(value);
    }
  }

  const TileArgs& args_;
  Shared& shared_;
  const char* input_;
  char* result_;
  uint32_t window_;
  int first_column_, first_row_, depth_;
  int channels_, planes_;
  int columns_, rows_;  // those whose weights are in shared memory
};

template <class In>
__global__ void __launch_bounds__(kBlockThreads, 4)
    resize_tiles(const __grid_constant__ TileArgs args) {
  __shared__ typename Tile<In>::Shared shared;
  Tile<In>(args, shared).make();
}

// Words of one or two bytes that are only moved pass through a float unchanged.
void (*kernel_for(const ResizeCall& call))(TileArgs) {
  DType in = call.input_dtype(), out = call.result_dtype();
  if (call.moves) in.kind = out.kind = Kind::unsigned_integer;
  const bool to_float = out.is_float() && out.size <= 4 && in.size <= 4;
  if (in.swapped || out.swapped || (in != out && !to_float)) return nullptr;
  if (in.is_float()) {
    return visit_float(in, [](auto tag) { return &resize_tiles<typename decltype(tag)::type>; });
  }
  return in == dtype_of<uint8_t>()    ? resize_tiles<uint8_t>
         : in == dtype_of<uint16_t>() ? resize_tiles<uint16_t>
         : in == dtype_of<int16_t>()  ? resize_tiles<int16_t>
                                      : nullptr;
}

}  // namespace

std::optional<ResizeWay> plan_tiles(const ResizeLayout& layout) {
  const ResizeCall shapes = layout.call();
  const auto kernel = kernel_for(shapes);
  std::vector<CropAxis> planes = layout.planes;
  if (kernel == nullptr || !layout.has_even_values() || planes.size() > 1 + kMostOtherAxes)
    return {};
  planes.resize(1 + kMostOtherAxes);

  TileArgs args{};
  const int share = shapes.input_dtype().size == 8 ? 2 : 1;
  const int64_t channels = layout.channels.length;
  const int32_t tile_channels = std::min<int64_t>(channels, kMostTileChannels);
  const CropAxis &x = layout.x, &y = layout.y,
                 z = layout.depths.empty() ? CropAxis{} : layout.depths[0];
  const TileRoom& room = args.room = {kTileQuads / share,
                                      kTileColumnWeights / share,
                                      kTileRowWeights / share,
                                      tile_channels,
                                      tile_channels + 8,
                                      x,
                                      y,
                                      z};
  const int64_t x_taps = layout.usual_taps(x), y_taps = layout.usual_taps(y),
                z_taps = layout.usual_taps(z);
  int64_t largest =
      std::max({x.length, x.extent, y.length, y.extent, z.length, z.extent, channels});
  for (const int64_t stride :
       shapes.gradient ? Shape{y.window_stride} : layout.crop.source_strides(y)) {
    largest = std::max(largest, std::abs(stride));
  }
  for (const CropAxis& axis : {x, y, layout.channels})
    largest = std::max(largest, std::abs(shapes.result_stride(axis)));
  if (largest > INT32_MAX / 2 ||
      (!shapes.has_extent && shapes.table_width == 0 && !room.holds(x_taps, y_taps, z_taps)))
    return {};

  const auto even = [](int64_t all, int64_t most) {
    return divide_up(all, divide_up(all, std::max<int64_t>(most, 1)));
  };
  const int64_t columns = shapes.result_cells(x), rows = shapes.result_cells(y);
  int64_t most_columns = std::min<int64_t>(kMostTileColumns, room.column_weights / x_taps);
  while (most_columns > 1 &&
         layout.usual_taps(x, most_columns) * room.channels + room.slack > room.quads) {
    most_columns = most_columns * 3 / 4;
  }
  args.tile_columns = even(columns, shapes.has_extent ? kMostTileColumns : most_columns);
  args.channel_tiles = Divider<uint32_t>(divide_up(channels, room.channels));
  args.column_tiles = Divider<uint32_t>(divide_up(columns, args.tile_columns));
  args.depths = Divider<uint32_t>(shapes.result_cells(z));
  const int64_t sheets =
      layout.crop.result_cells() / (channels * columns * rows) * shapes.window_count;
  const int64_t strips = sheets * args.channel_tiles.divisor * args.column_tiles.divisor;
  const int64_t fitting =
      shapes.has_extent ? kMostTileRows : room.row_weights / (y_taps * z_taps) * kQuadRows;
  const int64_t wanted = std::max<int64_t>(kLeastTileRows, rows / divide_up(kEnoughTiles, strips));
  args.tile_rows = rounded_up(
      even(rows, std::clamp<int64_t>(std::min(fitting, wanted), kQuadRows, kMostTileRows)),
      kQuadRows);
  args.row_tiles = Divider<uint32_t>(divide_up(rows, args.tile_rows));

  // Planes share the weights. One that has values of its own is a tile by itself.
  const int64_t bands = strips * args.row_tiles.divisor;
  const int64_t most_planes =
      planes[0].has_own_values() ? 1 : std::min<int64_t>(bands / kEnoughTiles, 1024);
  args.tile_planes = even(planes[0].length, most_planes);
  args.plane_tiles = Divider<uint32_t>(divide_up(planes[0].length, args.tile_planes));
  const int64_t blocks = bands / planes[0].length * args.plane_tiles.divisor;
  if (blocks > INT32_MAX) return {};
  args.channels = layout.channels, args.plane = planes[0];
  for (int k = 0; k < kMostOtherAxes; ++k) {
    args.others[k] = planes[k + 1], args.other_cells[k] = Divider<uint32_t>(planes[k + 1].length);
  }
  args.channels_first =
      std::abs(shapes.result_stride(layout.channels)) > std::abs(shapes.result_stride(x));
  args.finishes = shapes.normalises || !shapes.input_dtype().is_float() ||
                  (shapes.has_windows && !shapes.gradient);

  const auto read = [&](const CropAxis& axis) {
    return shapes.gradient ? axis.length : axis.extent;
  };
  const bool may_not_fit = (shapes.has_extent || shapes.table_width != 0) &&
                           !room.holds(read(x), y.cropped() ? read(y) : 1, read(z));
  const ResizeWay rest = may_not_fit ? plan_cells(layout, room) : ResizeWay{};
  return ResizeWay{[=](const ResizeCall& call, const Context& context) {
    TileArgs own = args;
    own.call = call;
    launch(kernel, {blocks, kBlockThreads}, context.stream, own);
    if (rest.run) rest.run(call, context);
  }};
}

}  // namespace pyops::cuda

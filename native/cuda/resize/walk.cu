// resize where no data sets the weights, and a cell has up to four taps on each axis: mostly
// growing.
//
// A first kernel writes a table for each axis. Then a thread owns a vector of cells of a row, and
// walks down a band of rows. It keeps in registers the last few rows of the input, already resized
// along the row, so each is read once and a row of the result costs one short sum and one store.

#include <algorithm>

#include "core/divider.h"
#include "cuda/resize/kernels.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {
namespace {

constexpr int kMostTaps = 4;
constexpr int kMostPlaneAxes = 3;

// The taps of one cell. A cell that weighs nothing is never read, as it may hold a NaN: rows skip
// it. In a column, such a tap instead shares another's cell and weight, so that no load needs a
// test.
struct alignas(16) Entry {
  int32_t first;
  float weights[kMostTaps];
  uint8_t places[kMostTaps];  // of a column's taps, from the first
};

struct TableArgs {
  ResizeCall call;
  CropAxis axes[3];
  int32_t ends[3];  // of each axis's entries
  int64_t taps;     // that the walk reads
  Entry* table;
};

// A thread for each tap.
__global__ void __launch_bounds__(kWarpThreads) list_taps(const __grid_constant__ TableArgs args) {
  const int tap = threadIdx.x % kMostTaps;
  const int32_t entry = lesser<int64_t>(
      (int64_t{blockIdx.x} * kWarpThreads + threadIdx.x) / kMostTaps, args.ends[2] - 1);
  const int k = (entry >= args.ends[0]) + (entry >= args.ends[1]);
  const int32_t cell = entry - (k > 0 ? args.ends[k - 1] : 0);
  const Stretch stretch = args.call.stretch(args.axes[k], 0);
  const Taps taps = stretch.untrimmed_taps_of(cell);
  const float weight =
      tap < min(taps.count(), args.taps) ? stretch.weight(taps, cell, taps.first + tap) : 0;
  Entry own{int32_t(lesser(taps.first, stretch.read_cells() - 1)), {}, {0, 1, 2, 3}};
  int largest = 0;
  for (int t = 0; t < kMostTaps; ++t) {
    own.weights[t] = __shfl_sync(kWholeWarp, weight, t, kMostTaps);
    if (fabsf(own.weights[t]) > fabsf(own.weights[largest])) largest = t;
  }
  for (int t = 0; t < args.taps && k == 0; ++t) {
    if (own.weights[t] == 0) own.weights[t] = own.weights[largest] /= 2, own.places[t] = largest;
  }
  if (tap == 0) args.table[entry] = own;
}

struct Step {
  int64_t input, result;  // strides
};

struct WalkArgs {
  const char* input;
  char* result;
  const Entry *x, *y, *z;
  uint32_t threads;
  uint32_t row_cells;  // the columns times the channels
  int32_t rows, band_rows, input_rows;
  int32_t depth_taps;
  int32_t bytes_ahead;
  bool stores_vectors;

  // A thread's number counts, from the fastest: vectors, bands, depths and planes.
  Divider<uint32_t> channels, vectors, bands, depths, planes[kMostPlaneAxes];
  Step channel, column, row, depth, plane[kMostPlaneAxes];
};

// With one tap the cells are words, which are only moved. With kOneColumn, a vector's cells are
// neighbouring channels, which are also read as a vector.
template <class In, class Out, int kTaps, bool kOneColumn>
class Walker {
 public:
  static constexpr int kCells = sizeof(Out) < 4 && (kTaps == 1 || kOneColumn) ? 8 : 4;

  __device__ __forceinline__ Walker(const WalkArgs& args, uint32_t thread) : args_(args) {
    const uint32_t vector = args.vectors.split(thread);
    first_row_ = args.bands.split(thread) * args.band_rows;
    const uint32_t depth = args.depths.split(thread);
    depth_ = args.z + depth;
    input_ = args.input + depth_->first * args.depth.input;
    result_ = args.result + depth * args.depth.result + first_row_ * args.row.result;
#pragma unroll
    for (int k = 0; k < kMostPlaneAxes; ++k) {
      const uint32_t plane = args.planes[k].split(thread);
      input_ += plane * args.plane[k].input, result_ += plane * args.plane[k].result;
    }
    // Cells that are stored one by one are spread, so that a warp's stores lie together.
    const bool is_packed = kOneColumn || args.stores_vectors;
    first_cell_ = is_packed ? vector * kCells : vector;
#pragma unroll
    for (int k = 0; k < kColumns; ++k) {
      uint32_t column =
          min(first_cell_ + k * (is_packed ? 1 : args.vectors.divisor), args.row_cells - 1);
      const uint32_t channel = args.channels.split(column);
      const Entry entry = args.x[column];

#pragma unroll
      for (int t = 0; t < kTaps; ++t) {
        offsets_[k][t] = (entry.first + entry.places[t]) * int32_t(args.column.input) +
                         channel * int32_t(args.channel.input);
        weights_[k][t] = entry.weights[t];
      }
    }
    result_ += first_cell_ * sizeof(Out);
  }

  __device__ __forceinline__ void walk() {
    const int end = min(first_row_ + args_.band_rows, args_.rows);
    int top = INT32_MIN;  // the first of the rows that are kept
    const Entry* next = args_.y + first_row_;
    for (int row = first_row_; row < end; ++row, result_ += args_.row.result) {
      const Entry entry = *next++;
      top = max(top, entry.first - kTaps);
      for (; top < entry.first; ++top) keep(top + kTaps);
      store(entry);
    }
  }

 private:
  static constexpr int kColumns = kOneColumn ? 1 : kCells;
  using Kept = std::conditional_t<kTaps == 1, In, float>;

  __device__ __forceinline__ void resize_row(const char* row, Kept (&sums)[kCells]) const {
    Pack<In, kCells> taps[kTaps];
#pragma unroll
    for (int t = 0; t < kTaps; ++t) {
      if constexpr (kOneColumn) {
        taps[t] = *reinterpret_cast<const Pack<In, kCells>*>(stepped(row, offsets_[0][t], 1));
      } else {
#pragma unroll
        for (int k = 0; k < kCells; ++k)
          taps[t].cells[k] = load_number_if<In>(true, stepped(row, offsets_[k][t], 1));
      }
    }
    prefetch_to_l2(stepped(row, offsets_[0][0] + args_.bytes_ahead, 1));
#pragma unroll
    for (int k = 0; k < kCells; ++k) {
      if constexpr (kTaps == 1) {
        sums[k] = taps[0].cells[k];
      } else {
        const float (&weights)[kTaps] = weights_[k % kColumns];
        sums[k] = weights[0] * number_cast<float>(taps[0].cells[k]);
#pragma unroll
        for (int t = 1; t < kTaps; ++t)
          sums[k] += weights[t] * number_cast<float>(taps[t].cells[k]);
        if (weights[0] == 0) sums[k] = 0;  // a gradient's cell that nothing read
      }
    }
  }

  // Drops the first row that is kept, and adds this one of the input.
  __device__ __forceinline__ void keep(int row) {
#pragma unroll
    for (int t = 1; t < kTaps; ++t) {
#pragma unroll
      for (int k = 0; k < kCells; ++k) kept_[t - 1][k] = kept_[t][k];
    }
    const char* cells = stepped(input_, min(row, args_.input_rows - 1), args_.row.input);
    Kept(&last)[kCells] = kept_[kTaps - 1];
    if (kTaps == 1 || args_.depth_taps == 0) return resize_row(cells, last);
    if constexpr (kTaps > 1) {
#pragma unroll
      for (int k = 0; k < kCells; ++k) last[k] = 0;
#pragma unroll 1
      for (int t = 0; t < args_.depth_taps; ++t, cells += args_.depth.input) {
        const float weight = depth_->weights[t];
        if (weight == 0) continue;
        float layer[kCells];
        resize_row(cells, layer);
#pragma unroll
        for (int k = 0; k < kCells; ++k) last[k] += weight * layer[k];
      }
    }
  }

  __device__ __forceinline__ void store(const Entry& entry) const {
    Pack<Out, kCells> cells;
    if constexpr (kTaps == 1) {
#pragma unroll
      for (int k = 0; k < kCells; ++k) cells.cells[k] = kept_[0][k];
    } else {
      float sums[kCells] = {};
#pragma unroll
      for (int t = 0; t < kTaps; ++t) {
        if (entry.weights[t] == 0) continue;
#pragma unroll
        for (int k = 0; k < kCells; ++k) sums[k] += entry.weights[t] * kept_[t][k];
      }
      cells = rounded_pack<kCells, Out>(sums);
    }
    if (kOneColumn || args_.stores_vectors) {
      *reinterpret_cast<Pack<Out, kCells>*>(result_) = cells;
    } else {
#pragma unroll
      for (int k = 0; k < kCells; ++k) {
        const uint32_t apart = k * args_.vectors.divisor;
        if (first_cell_ + apart < args_.row_cells)
          reinterpret_cast<Out*>(result_)[apart] = cells.cells[k];
      }
    }
  }

  const WalkArgs& args_;
  const char* input_;
  char* result_;
  const Entry* depth_;
  int first_row_;
  uint32_t first_cell_;
  int32_t offsets_[kColumns][kTaps];
  float weights_[kColumns][kTaps];
  Kept kept_[kTaps][kCells] = {};
};

template <class Thread>
__global__ void __launch_bounds__(kBlockThreads)
    resize_walk(const __grid_constant__ WalkArgs args) {
  const uint32_t thread = blockIdx.x * kBlockThreads + threadIdx.x;
  if (thread < args.threads) Thread(args, thread).walk();
}

struct Instance {
  void (*kernel)(WalkArgs) = nullptr;
  int cells = 0;
};

template <class In, class Out, int kTaps>
Instance instance_of(bool one_column) {
  using Across = Walker<In, Out, kTaps, false>;
  using Within = Walker<In, Out, kTaps, true>;
  return one_column ? Instance{resize_walk<Within>, Within::kCells}
                    : Instance{resize_walk<Across>, Across::kCells};
}

// A result of float32 from half types is what autocast asks for.
Instance instance_for(const ResizeCall& call, int64_t taps, bool one_column) {
  const DType in = call.input_dtype(), out = call.result_dtype();
  if (call.moves) {
    return in.size == 1   ? instance_of<uint8_t, uint8_t, 1>(one_column)
           : in.size == 2 ? instance_of<uint16_t, uint16_t, 1>(one_column)
           : in.size == 4 ? instance_of<uint32_t, uint32_t, 1>(one_column)
           : in.size == 8 ? instance_of<uint64_t, uint64_t, 1>(one_column)
                          : Instance{};
  }
  if (!in.is_float() || in.swapped || (out != in && out != dtype_of<float>())) return {};
  return visit_float(in, [&](auto tag) {
    using In = typename decltype(tag)::type;
    if constexpr (sizeof(In) == 8) {
      return Instance{};
    } else if (out == in) {
      return taps <= 2 ? instance_of<In, In, 2>(one_column) : instance_of<In, In, 4>(one_column);
    } else {
      return taps <= 2 ? instance_of<In, float, 2>(one_column)
                       : instance_of<In, float, 4>(one_column);
    }
  });
}

}  // namespace

std::optional<ResizeWay> plan_walk(const ResizeLayout& layout) {
  const ResizeCall shapes = layout.call();
  if (shapes.has_windows || shapes.normalises || !shapes.one_to_one()) return {};
  const CropAxis &x = layout.x, &y = layout.y,
                 z = layout.depths.empty() ? CropAxis{} : layout.depths[0];
  std::vector<CropAxis> planes = layout.planes;
  planes.emplace_back();
  planes.back().length = planes.back().extent = shapes.window_count;
  planes.back().source_stride = shapes.source_step,
  planes.back().window_stride = shapes.window_step;
  const int64_t taps = std::max({layout.usual_taps(x), layout.usual_taps(y), layout.usual_taps(z)});
  if (taps > kMostTaps || planes.size() > kMostPlaneAxes) return {};
  planes.resize(kMostPlaneAxes);

  // The result's rows are dense, and 32 bits count all that a thread counts.
  const auto step = [&](const CropAxis& axis) {
    return Step{shapes.input_stride(axis, 0), shapes.result_stride(axis)};
  };
  const auto written = [&](const CropAxis& axis) { return shapes.result_cells(axis); };
  const auto read = [&](const CropAxis& axis) {
    return shapes.gradient ? axis.length : axis.extent;
  };
  const int64_t in_size = shapes.input_dtype().size, out_size = shapes.result_dtype().size;
  const int64_t channels = layout.channels.length, row_cells = written(x) * channels;
  const Step channel = step(layout.channels), column = step(x);
  const int64_t entries = written(x) + written(y) + written(z);
  const int64_t all_cells = layout.crop.result_cells() * shapes.window_count;
  if ((channels > 1 && channel.result != out_size) ||
      (written(x) > 1 && column.result != channels * out_size) ||
      std::max({entries, read(x), read(y), read(z), row_cells,
                kWalkRowsAhead * std::abs(step(y).input),
                all_cells / written(y) * divide_up(written(y), kMostWalkRows),
                read(x) * std::abs(column.input) + channels * std::abs(channel.input)}) >
          INT32_MAX / 2) {
    return {};
  }
  // Vectors of channels are read whole. Single cells are worth it only if most are used twice.
  uint64_t input_bits = column.input, result_bits = 0;
  for (const CropAxis& axis : {y, z, planes[0], planes[1], planes[2]}) {
    input_bits |= step(axis).input, result_bits |= step(axis).result;
  }
  const Instance within = instance_for(shapes, taps, true),
                 across = instance_for(shapes, taps, false);
  if (within.kernel == nullptr) return {};
  const bool has_vectors = channels % within.cells == 0 && channel.input == in_size;
  if (!has_vectors && taps > 2 && read(x) > written(x)) return {};

  TableArgs table{shapes,
                  {x, y, z},
                  {int32_t(written(x)), int32_t(written(x) + written(y)), int32_t(entries)},
                  shapes.moves ? 1
                  : taps <= 2  ? 2
                               : 4,
                  nullptr};
  WalkArgs args{};
  args.row_cells = row_cells, args.rows = written(y), args.input_rows = read(y);
  args.depth_taps = z.cropped() ? layout.usual_taps(z) : 0;
  args.bytes_ahead = read(y) <= kMostTaps * written(y) ? kWalkRowsAhead * step(y).input : 0;
  args.band_rows = std::clamp<int64_t>(all_cells / across.cells / kEnoughWalkThreads,
                                       kLeastWalkRows, kMostWalkRows);
  args.bands = Divider<uint32_t>(divide_up(args.rows, args.band_rows));
  args.band_rows = divide_up(args.rows, args.bands.divisor);
  args.channels = Divider<uint32_t>(channels), args.depths = Divider<uint32_t>(written(z));
  args.channel = channel, args.column = column, args.row = step(y), args.depth = step(z);
  for (int k = 0; k < kMostPlaneAxes; ++k) {
    args.planes[k] = Divider<uint32_t>(planes[k].length), args.plane[k] = step(planes[k]);
  }
  const int64_t strips = all_cells / row_cells / args.rows * args.bands.divisor;

  const auto run = [=](const ResizeCall& call, const Context& context) {
    TableArgs taps_args = table;
    taps_args.table = static_cast<Entry*>(context.scratch);
    launch(list_taps, {divide_up(entries * kMostTaps, kWarpThreads), kWarpThreads}, context.stream,
           taps_args);

    WalkArgs own = args;
    own.input = call.input_of(0), own.result = call.result_at(0);
    own.x = taps_args.table, own.y = own.x + table.ends[0], own.z = own.x + table.ends[1];
    const auto fits = [](const void* pointer, uint64_t bits, int64_t bytes) {
      return (reinterpret_cast<uintptr_t>(pointer) | bits) % std::min<int64_t>(bytes, 16) == 0;
    };
    const bool one_column = has_vectors && fits(own.input, input_bits, within.cells * in_size) &&
                            fits(own.result, result_bits, within.cells * out_size);
    const Instance chosen = one_column ? within : across;
    own.stores_vectors =
        row_cells % chosen.cells == 0 && fits(own.result, result_bits, chosen.cells * out_size);
    own.vectors = Divider<uint32_t>(divide_up(row_cells, chosen.cells));
    own.threads = strips * own.vectors.divisor;
    launch(chosen.kernel, one_each(own.threads), context.stream, own);
  };
  return ResizeWay{run, entries * int64_t{sizeof(Entry)}};
}

}  // namespace pyops::cuda

// resize where no data sets the weights, and a cell has up to four taps on each axis: mostly
// growing.
//
// A first kernel writes a table for each axis. Then a thread owns a vector of cells of a row, and
// walks down a band of rows. It keeps in registers the last few rows of the input, already resized
// along the row, so each is read once and a row of the result costs one short sum and one store.
// With up to two taps, the loads of a row start as soon as the one before it has been used.

#include <algorithm>

#include "core/divider.h"
#include "cuda/resize/kernels.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {
namespace {

constexpr int kMostTaps = 4;
constexpr int kMostPlaneAxes = 3;

// Every cell has the same number of these. One that weighs nothing must not be used, as it may hold
// a NaN: rows and layers skip it. In a column it instead shares another's cell and weight, so that
// no load needs a test.
struct alignas(8) Tap {
  int32_t cell;
  float weight;
};

struct TableArgs {
  ResizeCall call;
  CropAxis axes[3];
  int32_t ends[3];  // of each axis's entries
  int64_t taps;     // that the walk reads
  Tap* table;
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
  int largest = 0;
  float weights[kMostTaps], shared = 0;
  for (int t = 0; t < kMostTaps; ++t) {
    weights[t] = __shfl_sync(kWholeWarp, weight, t, kMostTaps);
    if (fabsf(weights[t]) > fabsf(shared)) largest = t, shared = weights[t];
  }
  Tap own{tap, weight};
  for (int t = 0; t < kMostTaps; ++t) {
    if (k > 0 || t >= args.taps || weights[t] != 0) continue;
    shared /= 2;
    if (tap == t || tap == largest) own = {largest, shared};
  }
  own.cell = lesser(taps.first + own.cell, stretch.read_cells() - 1);
  if (tap < args.taps) args.table[entry * args.taps + tap] = own;
}

struct Step {
  int64_t input, result;  // strides
};

struct WalkArgs {
  const char* input;
  char* result;
  const Tap *x, *y, *z;
  uint32_t threads;
  uint32_t row_cells;  // the columns times the channels
  int32_t rows, band_rows, input_rows;
  int32_t column_cells, channel_cells, cells_ahead;  // steps within the input
  int32_t cell_bytes;  // as a constant it would cost each load an instruction more
  bool stores_vectors;

  // A thread's number counts, from the fastest: vectors, bands, depths and planes.
  Divider<uint32_t> channels, vectors, bands, depths, planes[kMostPlaneAxes];
  Step row, depth, plane[kMostPlaneAxes];
};

// With one tap the cells are words, which are only moved. With kOneColumn, a vector's cells are
// neighbouring channels, which are also read as a vector.
template <class In, class Out, int kTaps, bool kHasDepth, bool kOneColumn>
class Walker {
  using Entry = Pack<Tap, kTaps>;

 public:
  static constexpr int kCells = sizeof(Out) < 4 && (kTaps == 1 || kOneColumn) ? 8 : 4;

  __device__ __forceinline__ Walker(const WalkArgs& args, uint32_t thread) : args_(args) {
    const uint32_t vector = args.vectors.split(thread);
    first_row_ = args.bands.split(thread) * args.band_rows;
    const uint32_t depth = args.depths.split(thread);
    layers_ = entry_of(args.z, depth);
    input_ = args.input + (kHasDepth ? 0 : layers_.cells[0].cell * args.depth.input);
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
      const Entry entry = entry_of(args.x, column);
#pragma unroll
      for (int t = 0; t < kTaps; ++t) {
        offsets_[k][t] = entry.cells[t].cell * args.column_cells + channel * args.channel_cells;
        weights_[k][t] = entry.cells[t].weight;
      }
    }
    result_ += first_cell_ * sizeof(Out);
  }

  // The table of the depths follows that of the rows, so the last row has a next entry too.
  __device__ __forceinline__ void walk() {
    const int last = min(first_row_ + args_.band_rows, args_.rows) - 1;
    Entry entry = entry_of(args_.y, first_row_);
    int loading = entry.cells[0].cell;  // a row of the input
    if (kLoadsAhead) load(loading);
#pragma unroll 1
    for (int row = first_row_; row <= last; ++row, result_ += args_.row.result) {
      const Entry next = entry_of(args_.y, row + 1);
      const int end = entry.cells[0].cell + kTaps;
#pragma unroll 1
      while (loading < end) {
        const int loaded = loading++;
        if (loading == end) loading = max(end, next.cells[0].cell);
        keep(loaded, loading);
      }
      store(entry);
      entry = next;
    }
  }

 private:
  static constexpr bool kLoadsAhead = kTaps <= 2;  // more taps would take too many registers
  static constexpr int kColumns = kOneColumn ? 1 : kCells;
  using Loaded = Pack<In, kCells / kColumns>;
  using Kept = std::conditional_t<kTaps == 1, In, float>;

  static __device__ __forceinline__ Entry entry_of(const Tap* table, int cell) {
    return reinterpret_cast<const Entry*>(table)[cell];
  }

  __device__ __forceinline__ void load(int row) {
    const char* cells = stepped(input_, min(row, args_.input_rows - 1), args_.row.input);
    if (kHasDepth) cells += layers_.cells[0].cell * args_.depth.input;
#pragma unroll
    for (int t = 0; t < kTaps; ++t) {
#pragma unroll
      for (int k = 0; k < kColumns; ++k)
        loaded_[t][k] =
            *reinterpret_cast<const Loaded*>(stepped(cells, offsets_[k][t], args_.cell_bytes));
    }
    if (args_.cells_ahead != 0)
      prefetch_to_l2(stepped(cells, offsets_[0][0] + args_.cells_ahead, args_.cell_bytes));
  }

  __device__ __forceinline__ void resize_loaded(Kept (&sums)[kCells]) const {
#pragma unroll
    for (int k = 0; k < kCells; ++k) {
      const auto tap = [&](int t) { return loaded_[t][k % kColumns].cells[k / kColumns]; };
      if constexpr (kTaps == 1) {
        sums[k] = tap(0);
      } else {
        const float (&weights)[kTaps] = weights_[k % kColumns];
        sums[k] = weights[0] * number_cast<float>(tap(0));
#pragma unroll
        for (int t = 1; t < kTaps; ++t) sums[k] += weights[t] * number_cast<float>(tap(t));
        if (weights[0] == 0) sums[k] = 0;  // a gradient's cell that nothing read
      }
    }
  }

  // Drops the first row that is kept, adds the one that is loaded, and starts to load the next.
  __device__ __forceinline__ void keep(int row, int next_row) {
#pragma unroll
    for (int t = 1; t < kTaps; ++t) {
#pragma unroll
      for (int k = 0; k < kCells; ++k) kept_[t - 1][k] = kept_[t][k];
    }
    Kept(&last)[kCells] = kept_[kTaps - 1];
    if constexpr (!kHasDepth) {
      if (!kLoadsAhead) load(row);
      resize_loaded(last);
      if (kLoadsAhead) load(next_row);
    } else {
#pragma unroll
      for (int k = 0; k < kCells; ++k) last[k] = 0;
#pragma unroll 1
      for (int left = kTaps - 1; left >= 0; --left) {
        float layer[kCells];
        if (!kLoadsAhead) load(row);
        resize_loaded(layer);
        const Entry before = layers_;
#pragma unroll
        for (int t = 0; t < kTaps; ++t) layers_.cells[t] = before.cells[(t + 1) % kTaps];
        if (kLoadsAhead) load(left > 0 ? row : next_row);
        add(last, before.cells[0].weight, layer);
      }
    }
  }

  static __device__ __forceinline__ void add(float (&sums)[kCells], float weight,
                                             const float (&terms)[kCells]) {
    if (weight == 0) return;
#pragma unroll
    for (int k = 0; k < kCells; ++k) sums[k] += weight * terms[k];
  }

  __device__ __forceinline__ void store(const Entry& entry) const {
    Pack<Out, kCells> cells;
    if constexpr (kTaps == 1) {
#pragma unroll
      for (int k = 0; k < kCells; ++k) cells.cells[k] = kept_[0][k];
    } else {
      float sums[kCells] = {};
#pragma unroll
      for (int t = 0; t < kTaps; ++t) add(sums, entry.cells[t].weight, kept_[t]);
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
  Entry layers_;  // from the one that is loaded
  int first_row_;
  uint32_t first_cell_;
  int32_t offsets_[kColumns][kTaps];
  float weights_[kColumns][kTaps];
  Loaded loaded_[kTaps][kColumns];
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

template <class In, class Out = In, int kTaps = 1, bool kHasDepth = false>
Instance instance_of(bool one_column) {
  using Across = Walker<In, Out, kTaps, kHasDepth, false>;
  using Within = Walker<In, Out, kTaps, kHasDepth, true>;
  return one_column ? Instance{resize_walk<Within>, Within::kCells}
                    : Instance{resize_walk<Across>, Across::kCells};
}

template <class In, class Out>
Instance weighing_instance(int64_t taps, bool has_depth, bool one_column) {
  return (taps == 2   ? has_depth ? instance_of<In, Out, 2, true> : instance_of<In, Out, 2>
            : has_depth ? instance_of<In, Out, 4, true>
                      : instance_of<In, Out, 4>)(one_column);
}

// A result of float32 from half types is what autocast asks for.
Instance instance_for(const ResizeCall& call, int64_t taps, bool has_depth, bool one_column) {
  const DType in = call.input_dtype(), out = call.result_dtype();
  if (call.moves) {
    return in.size == 1   ? instance_of<uint8_t>(one_column)
           : in.size == 2 ? instance_of<uint16_t>(one_column)
           : in.size == 4 ? instance_of<uint32_t>(one_column)
           : in.size == 8 ? instance_of<uint64_t>(one_column)
                          : Instance{};
  }
  if (!in.is_float() || in.swapped || (out != in && out != dtype_of<float>())) return {};
  return visit_float(in, [&](auto tag) {
    using In = typename decltype(tag)::type;
    if constexpr (sizeof(In) == 8) {
      return Instance{};
    } else {
      return out == in ? weighing_instance<In, In>(taps, has_depth, one_column)
                       : weighing_instance<In, float>(taps, has_depth, one_column);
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
  const int64_t most = std::max({layout.usual_taps(x), layout.usual_taps(y), layout.usual_taps(z)});
  const int64_t taps = shapes.moves ? 1 : rounded_up(most, 2);
  if (most > kMostTaps || planes.size() > kMostPlaneAxes) return {};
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
                all_cells / written(y) * divide_up(written(y), kMostWalkRows / 4),
                read(x) * std::abs(column.input) + channels * std::abs(channel.input)}) >
          INT32_MAX / 2) {
    return {};
  }
  // Vectors of channels are read whole. Single cells are worth it only if most are used twice.
  uint64_t input_bits = column.input, result_bits = 0;
  for (const CropAxis& axis : {y, z, planes[0], planes[1], planes[2]}) {
    input_bits |= step(axis).input, result_bits |= step(axis).result;
  }
  const Instance within = instance_for(shapes, taps, z.cropped(), true),
                 across = instance_for(shapes, taps, z.cropped(), false);
  if (within.kernel == nullptr) return {};
  const bool has_vectors = channels % within.cells == 0 && channel.input == in_size;
  if (!has_vectors && taps > 2 && read(x) > written(x)) return {};

  TableArgs table{shapes,
                  {x, y, z},
                  {int32_t(written(x)), int32_t(written(x) + written(y)), int32_t(entries)},
                  taps,
                  nullptr};
  WalkArgs args{};
  args.row_cells = row_cells, args.rows = written(y), args.input_rows = read(y);
  args.cell_bytes = in_size;
  args.column_cells = column.input / in_size, args.channel_cells = channel.input / in_size;
  args.cells_ahead =
      read(y) <= kMostTaps * written(y) ? kWalkRowsAhead * step(y).input / in_size : 0;
  const int cells = (has_vectors ? within : across).cells;
  const bool is_light = written(y) <= 2 * read(y) && cells * out_size >= 16;
  const int64_t longest = taps > 2 || z.cropped() ? kMostWalkRows
                          : is_light              ? kMostLightRows
                                                  : kMostTwoTapRows;
  args.band_rows = std::clamp(all_cells / cells / kEnoughWalkThreads, kLeastWalkRows, longest);
  args.bands = Divider<uint32_t>(divide_up(args.rows, args.band_rows));
  args.band_rows = divide_up(args.rows, args.bands.divisor);
  args.channels = Divider<uint32_t>(channels), args.depths = Divider<uint32_t>(written(z));
  args.row = step(y), args.depth = step(z);
  for (int k = 0; k < kMostPlaneAxes; ++k) {
    args.planes[k] = Divider<uint32_t>(planes[k].length), args.plane[k] = step(planes[k]);
  }
  const int64_t strips = all_cells / row_cells / args.rows * args.bands.divisor;

  const auto run = [=](const ResizeCall& call, const Context& context) {
    TableArgs taps_args = table;
    taps_args.table = static_cast<Tap*>(context.scratch);
    launch(list_taps, {divide_up(entries * kMostTaps, kWarpThreads), kWarpThreads}, context.stream,
           taps_args);

    WalkArgs own = args;
    own.input = call.input_of(0), own.result = call.result_at(0);
    own.x = taps_args.table;
    own.y = own.x + table.ends[0] * taps, own.z = own.x + table.ends[1] * taps;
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
  return ResizeWay{run, entries * taps * int64_t{sizeof(Tap)}};
}

}  // namespace pyops::cuda

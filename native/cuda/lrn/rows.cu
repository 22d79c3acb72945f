// lrn for dense arrays with channels last. The flat array is cut into packs, one to a lane, and
// lanes pass each other the cells that their windows share. A few lanes at either end of a warp
// only serve the others.

#include <algorithm>

#include "core/divider.h"
#include "cuda/lrn/kernels.cuh"
#include "cuda/lrn/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "lrn.rows"};

template <class T>
constexpr int kPackCells = sizeof(T) == 2 ? 8 : 4;

// A pack as it is loaded. Were it taken apart at once, the next load would wait for it.
template <class T>
using Loaded = Pack<uint4, sizeof(T) * kPackCells<T> / sizeof(uint4)>;

template <class F>
struct RowArgs {
  char* operands[LrnLayout::kOperands];
  int64_t count;
  Divider<uint64_t> channels;
  uint32_t round_cells;     // that a warp writes in one round
  uint32_t round_channels;  // the same, modulo the channels
  uint32_t row_starts;      // a bit for each multiple of the channels
  uint32_t halo_lanes;
  int before;
  int after;
  LrnMath<F> math;
};

// Cells outside the array are zeros.
template <class T>
__device__ __forceinline__ Loaded<T> load_pack(const char* array, int64_t at, int64_t count) {
  constexpr int N = kPackCells<T>;
  const T* const cells = reinterpret_cast<const T*>(array) + at;
  const bool whole = (misalignment(array, sizeof(uint4)) == 0) & (at >= 0) & (at + N <= count);
  Loaded<T> loaded;
#pragma unroll
  for (size_t j = 0; j < sizeof loaded / sizeof(uint4); ++j) {
    loaded.cells[j] = load_if(whole, reinterpret_cast<const uint4*>(cells) + j);
  }
  if (whole) return loaded;
  Pack<T, N> pack;
  const int inside = at < 0 || at >= count ? 0 : min(count - at, int64_t{N});
#pragma unroll
  for (int j = 0; j < N; ++j) pack.cells[j] = load_number_if<T>(j < inside, cells + j);
  return bit_cast<Loaded<T>>(pack);
}

// For at >= 0.
template <class T, int N, class F>
__device__ __forceinline__ void store_pack(char* array, int64_t at, int64_t count,
                                           const F (&values)[N]) {
  const Pack<T, N> pack = rounded_pack<N, T>(values);
  T* const cells = reinterpret_cast<T*>(array) + at;
  if (misalignment(array, sizeof(uint4)) == 0 && at + N <= count) {
    *reinterpret_cast<Pack<T, N>*>(cells) = pack;
    return;
  }
#pragma unroll
  for (int j = 0; j < N; ++j) {
    if (at + j < count) cells[j] = pack.cells[j];
  }
}

// Given an `if`, the compiler adds and then selects: two instructions for one.
template <class F>
__device__ __forceinline__ void add_if(bool wanted, F& sum, F a, F b) {
  if constexpr (std::is_same_v<F, float>) {
    asm("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p add.f32 %0, %1, %2; }"
        : "+f"(sum)
        : "f"(a), "f"(b), "r"(uint32_t{wanted}));
  } else if (wanted) {
    sum = a + b;
  }
}

// A lane's place in its row. Only if kRagged may a row end inside a pack.
template <int N, bool kRagged>
struct RowPlace {
  // Bit i says that cell i begins a row; cell N is the next lane's first. Several bits become
  // predicates in one instruction.
  uint32_t starts;

  // `pattern` has a bit for each multiple of the channels.
  __device__ __forceinline__ RowPlace(uint32_t channel, uint32_t channels, uint32_t pattern)
      : starts(channel == 0 ? pattern : pattern << min(channels - channel, 31u)) {}

  // Whether cell i is in the same row as the one before.
  __device__ __forceinline__ bool joins(int i) const {
    return (!kRagged && i % N != 0) || !(starts >> i & 1);
  }

  // Sums the cells of each window. The whole warp calls this together. In each step a cell takes
  // over its neighbour's sum, so that all steps have the same predicates.
  template <class F>
  __device__ __forceinline__ void sum(const F (&cells)[N], int before, int after,
                                      F (&sums)[N]) const {
    F ahead[N];
#pragma unroll
    for (int i = 0; i < N; ++i) sums[i] = ahead[i] = cells[i];
#pragma unroll
    for (int d = 0; d < kMaxReach; ++d) {
      if (d >= before) break;
      const F passed = __shfl_up_sync(kWholeWarp, sums[N - 1], 1);
#pragma unroll
      for (int i = N - 1; i >= 0; --i) {
        add_if(joins(i), sums[i], cells[i], i > 0 ? sums[i - 1] : passed);
      }
    }
    const auto add_next = [&](F(&to)[N], const F(&own)[N]) {
      const F passed = __shfl_down_sync(kWholeWarp, ahead[0], 1);
#pragma unroll
      for (int i = 0; i < N; ++i) {
        add_if(joins(i + 1), to[i], own[i], i + 1 < N ? ahead[i + 1] : passed);
      }
    };
#pragma unroll
    for (int d = 1; d < kMaxReach; ++d) {
      if (d >= after) break;
      add_next(ahead, cells);
    }
    if (after > 0) add_next(sums, sums);
  }
};

template <class T, bool kRagged, bool kBackward>
__global__ void __launch_bounds__(kBlockThreads)
    lrn_rows(const __grid_constant__ RowArgs<Computed<T>> args) {
  using F = Computed<T>;
  constexpr int N = kPackCells<T>;
  constexpr int kRounds = kWindowRounds<T>;
  char* const third = args.operands[LrnLayout::kThird];
  const uint32_t lane = threadIdx.x % kWarpThreads - args.halo_lanes;
  const int64_t warp = (int64_t{blockIdx.x} * kBlockThreads + threadIdx.x) / kWarpThreads;
  const int64_t start = warp * kRounds * args.round_cells + static_cast<int>(lane) * N;
  const bool writes = lane < kWarpThreads - 2 * args.halo_lanes;

  Loaded<T> inputs[kRounds];
  Loaded<T> grads[kRounds];
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    const int64_t at = start + round * args.round_cells;
    inputs[round] = load_pack<T>(args.operands[LrnLayout::kX], at, args.count);
    if constexpr (kBackward) grads[round] = load_pack<T>(third, at, args.count);
  }

  const uint32_t channels = args.channels.divisor;
  // The multiple of the channels keeps the first warp's positions from being negative.
  uint32_t channel = args.channels.remainder(start + kWarpThreads * N * args.channels.divisor);
#pragma unroll
  for (int round = 0; round < kRounds; ++round) {
    const RowPlace<N, kRagged> place(channel, channels, args.row_starts);
    const int64_t at = start + round * args.round_cells;
    const auto cell = [](Loaded<T> pack, int i) {
      return number_cast<F>(bit_cast<Pack<T, N>>(pack).cells[i]);
    };
    F x[N], cells[N], scales[N], results[N];
#pragma unroll
    for (int i = 0; i < N; ++i) x[i] = cell(inputs[round], i), cells[i] = x[i] * x[i];
    place.sum(cells, args.before, args.after, scales);
#pragma unroll
    for (int i = 0; i < N; ++i) {
      scales[i] = args.math.scale(scales[i]);
      results[i] = quick_power<T>(scales[i], args.math.exponent) *
                   (kBackward ? cell(grads[round], i) : x[i]);
    }
    if constexpr (kBackward) {
      F sums[N];
#pragma unroll
      for (int i = 0; i < N; ++i) cells[i] = results[i] * quick_quotient<T>(x[i], scales[i]);
      place.sum(cells, args.after, args.before, sums);
#pragma unroll
      for (int i = 0; i < N; ++i) results[i] = args.math.gradient(x[i], results[i], sums[i]);
    } else if (third != nullptr && writes) {
      store_pack<F>(third, at, args.count, scales);
    }
    if (writes) store_pack<T>(args.operands[LrnLayout::kResult], at, args.count, results);
    channel += args.round_channels;
    if (channel >= channels) channel -= channels;
  }
}

template <class T>
class RowsLauncher final : public Kernel {
 public:
  explicit RowsLauncher(const LrnLayout& layout) {
    constexpr int N = kPackCells<T>;
    args_.count = layout.pixels.count * layout.channels;
    args_.channels = Divider<uint64_t>(layout.channels);
    args_.halo_lanes =
        divide_up(layout.backward ? layout.before + layout.after : layout.reach(), N);
    args_.round_cells = (kWarpThreads - 2 * args_.halo_lanes) * N;
    args_.round_channels = args_.round_cells % layout.channels;
    for (int64_t bit = 0; bit < 32; bit += layout.channels) args_.row_starts |= 1u << bit;
    args_.before = layout.before;
    args_.after = layout.after;
    args_.math = LrnMath<Computed<T>>(layout);
    kernel_ =
        layout.channels % N == 0 ? choose<false>(layout.backward) : choose<true>(layout.backward);
    kName.choose();
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    Args args = args_;
    std::copy_n(operands, LrnLayout::kOperands, args.operands);
    const int64_t block_cells = kBlockThreads / kWarpThreads * kWindowRounds<T> * args.round_cells;
    launch(kernel_, {divide_up(args.count, block_cells), kBlockThreads}, context.stream, args);
  }

 private:
  using Args = RowArgs<Computed<T>>;

  template <bool kRagged>
  static auto choose(bool backward) {
    return backward ? lrn_rows<T, kRagged, true> : lrn_rows<T, kRagged, false>;
  }

  Args args_{};
  void (*kernel_)(Args);
};

}  // namespace

KernelPointer plan_lrn_rows(const LrnLayout& layout) {
  if (layout.pixels.axes.size() > 1 || layout.channels > INT32_MAX / 2) return nullptr;
  for (int k = 0; k < layout.operand_count(); ++k) {
    const ElementwiseLayout::Operand& pixels = layout.pixels.operands[k];
    const bool dense = (layout.channel_strides[k] == pixels.size || layout.channels == 1) &&
                       pixels.walk.is_dense(layout.channels * pixels.size);
    if (!dense) return nullptr;
  }
  return visit_float(layout.dtype, [&](auto tag) -> KernelPointer {
    return std::make_unique<RowsLauncher<typename decltype(tag)::type>>(layout);
  });
}

}  // namespace pyops::cuda

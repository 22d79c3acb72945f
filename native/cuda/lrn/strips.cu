// lrn for channels first: a thread loads a strip of one pixel's channels with its halo, and then
// computes. Its lanes have neighbouring pixels. Halos are read again, from the caches.

#include <algorithm>

#include "core/divider.h"
#include "cuda/lrn/kernels.cuh"
#include "cuda/lrn/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kStripsName{Device::cuda, "lrn.strips"};
const KernelName kWalksName{Device::cuda, "lrn.walks"};

constexpr int kAxes = 3;
constexpr int kOperands = LrnLayout::kOperands;

template <class F>
struct StripArgs {
  char* operands[kOperands];
  int64_t strides[kAxes][kOperands];
  int32_t channel_strides[kOperands];
  Divider<uint32_t> extents[kAxes - 1];
  Divider<uint32_t> strips;
  uint32_t pixels;  // these and the innermost axis count packs
  int strip_channels;
  int channels;
  int before;
  int after;
  LrnMath<F> math;
};

// A thread's cells of one operand, counted from the strip's first channel.
template <class Cell>
struct Column {
  char* first;
  int32_t stride;

  __device__ __forceinline__ Cell* at(int i) const {
    return reinterpret_cast<Cell*>(first + int64_t{i} * stride);
  }

  __device__ __forceinline__ void advance(int channels) { first += int64_t{channels} * stride; }

  // Gives zeros outside channels [low, high).
  template <int kLead, int N>
  __device__ __forceinline__ void load(Cell (&cells)[N], int low, int high) const {
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const int i = j - kLead;
      cells[j] = load_number_if<Cell>(i < 0 ? i >= low : i < high, at(i));
    }
  }
};

// A thread's pixel, and the first channel of its strip.
template <class F>
struct Strip {
  const StripArgs<F>& args;
  int start;
  bool exists;
  uint32_t index[kAxes];

  __device__ __forceinline__ explicit Strip(const StripArgs<F>& given) : args(given) {
    uint32_t pixel = blockIdx.x;
    start = args.strips.split(pixel) * args.strip_channels;
    pixel = pixel * blockDim.x + threadIdx.x;
    exists = pixel < args.pixels;
    index[0] = args.extents[0].split(pixel);
    index[1] = args.extents[1].split(pixel);
    index[2] = pixel;
  }

  template <class Cell>
  __device__ __forceinline__ Column<Cell> column(int k, int channel) const {
    char* first = args.operands[k] + int64_t{channel} * args.channel_strides[k];
#pragma unroll
    for (int axis = 0; axis < kAxes; ++axis) first += index[axis] * args.strides[axis][k];
    return {first, args.channel_strides[k]};
  }
};

// Adds to each sum the other cells of its window, which reaches H at most. The cells have a halo on
// either side of those that the sums belong to, or else end where the channels do.
template <int H, int M, int N, class F, class Add>
__device__ __forceinline__ void add_neighbours(const F (&cells)[M], F (&sums)[N], int before,
                                               int after, Add add) {
#pragma unroll
  for (int d = -H; d <= H; ++d) {
    if (d == 0 || (d < 0 ? -d > before : d > after)) continue;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const int j = (M - N) / 2 + i + d;
      if (j >= 0 && j < M) sums[i] = add(cells[j], sums[i]);
    }
  }
}

// A thread has P neighbouring pixels, and windows reach kReach channels at most. If kAll is not 0,
// one strip of that length holds all the channels, and so needs no halo.
template <class T, int P, int kReach, bool kBackward, int kAll = 0>
__global__ void __launch_bounds__(strip_shape(sizeof(T), kReach, kBackward).threads)
    lrn_strips(const __grid_constant__ StripArgs<Computed<T>> args) {
  using F = Computed<T>;
  using Cell = Pack<T, P>;
  constexpr StripShape kShape = strip_shape(sizeof(T), kReach, kBackward);
  constexpr int N = kAll > 0 ? kAll : kShape.channels;
  constexpr int H = kAll > 0 ? 0 : kReach;
  constexpr int kLead = kBackward ? H : 0;  // windows outside the strip that reach into it
  constexpr int kWindows = N + 2 * kLead;

  const Strip<F> strip(args);
  if (!strip.exists) return;
  const int start = strip.start;
  const auto column = [&](int k) { return strip.template column<Cell>(k, start); };
  const int before = args.before;
  const int after = args.after;
  const int left = args.channels - start;
  const int halo = before + after;

  Cell inputs[kWindows + 2 * H];
  Cell grads[kWindows];
  column(LrnLayout::kX)
      .template load<kLead + H>(inputs, -min(start, kBackward ? halo : before),
                                min(left, N + (kBackward ? halo : after)));
  if constexpr (kBackward) {
    column(LrnLayout::kThird)
        .template load<kLead>(grads, -min(start, after), min(left, N + before));
  }

  F results[N][P];
#pragma unroll
  for (int p = 0; p < P; ++p) {
    F x[kWindows + 2 * H];
    F scales[kWindows];
#pragma unroll
    for (int j = 0; j < kWindows + 2 * H; ++j) x[j] = number_cast<F>(inputs[j].cells[p]);
#pragma unroll
    for (int j = 0; j < kWindows; ++j) scales[j] = x[H + j] * x[H + j];
    add_neighbours<kReach>(x, scales, before, after,
                           [](F cell, F sum) { return fma(cell, cell, sum); });
#pragma unroll
    for (int j = 0; j < kWindows; ++j) scales[j] = args.math.scale(scales[j]);

    if constexpr (kBackward) {
      F weighed[kWindows];
      F terms[kWindows];
      F sums[N];
#pragma unroll
      for (int j = 0; j < kWindows; ++j) {
        weighed[j] =
            number_cast<F>(grads[j].cells[p]) * quick_power<T>(scales[j], args.math.exponent);
        const F term = weighed[j] * quick_quotient<T>(x[H + j], scales[j]);
        terms[j] = (j < H ? H - j <= start : j - H < left) ? term : 0;
      }
#pragma unroll
      for (int i = 0; i < N; ++i) sums[i] = terms[H + i];
      add_neighbours<kReach>(terms, sums, after, before, [](F term, F sum) { return sum + term; });
#pragma unroll
      for (int i = 0; i < N; ++i) {
        results[i][p] = args.math.gradient(x[2 * H + i], weighed[H + i], sums[i]);
      }
    } else {
#pragma unroll
      for (int i = 0; i < N; ++i) {
        results[i][p] = x[H + i] * quick_power<T>(scales[i], args.math.exponent);
      }
      if (args.operands[LrnLayout::kThird] != nullptr) {
        const Column<F> out = strip.template column<F>(LrnLayout::kThird, start);
#pragma unroll
        for (int i = 0; i < N; ++i) store_if(i < left, out.at(i) + p, scales[i]);
      }
    }
  }
  const Column<Cell> out = column(LrnLayout::kResult);
#pragma unroll
  for (int i = 0; i < N; ++i) store_if(i < left, out.at(i), rounded_pack<P, T>(results[i]));
}

// The gradient on a long strip, in rounds of C windows. What a round shares with the next stays in
// registers, so no window is computed twice. Its results lie H channels behind its windows.
template <class T, int P, int H>
__global__ void __launch_bounds__(kWalkThreads, 4)
    lrn_walks(const __grid_constant__ StripArgs<Computed<T>> args) {
  using F = Computed<T>;
  using Cell = Pack<T, P>;
  constexpr int C = kWalkChannels;
  const Strip<F> strip(args);
  if (!strip.exists) return;
  const int end = min(strip.start + args.strip_channels, args.channels);
  const int windows_end = min(end + H, args.channels);
  const int inputs_end = min(end + 2 * H, args.channels);
  int window = max(strip.start - H, 0);
  auto inputs = strip.template column<Cell>(LrnLayout::kX, window + H);
  auto grads = strip.template column<Cell>(LrnLayout::kThird, window);
  auto out = strip.template column<Cell>(LrnLayout::kResult, window - H);

  Cell lead[2 * H], next_x[C], next_grads[C];
#pragma unroll
  for (int j = 0; j < 2 * H; ++j) {
    const uint32_t channel = window - H + j;
    lead[j] = load_number_if<Cell>(channel < inputs_end, inputs.at(j - 2 * H));
  }
  inputs.template load<0>(next_x, 0, inputs_end - window - H);
  grads.template load<0>(next_grads, 0, windows_end - window);
  // These begin at the first result, and the terms H before it.
  F x[P][2 * H + C], weighed[P][H + C] = {}, terms[P][2 * H + C] = {};
#pragma unroll
  for (int j = 0; j < 2 * H * P; ++j) x[j % P][j / P] = number_cast<F>(lead[j / P].cells[j % P]);

#pragma unroll 1
  for (; window - H < end; window += C, out.advance(C)) {
#pragma unroll
    for (int j = 0; j < C * P; ++j) {
      x[j % P][2 * H + j / P] = number_cast<F>(next_x[j / P].cells[j % P]);
      weighed[j % P][H + j / P] = number_cast<F>(next_grads[j / P].cells[j % P]);
    }
    inputs.advance(C);
    grads.advance(C);
    inputs.template load<0>(next_x, 0, inputs_end - window - C - H);
    grads.template load<0>(next_grads, 0, windows_end - window - C);

    F results[C][P];
#pragma unroll
    for (int p = 0; p < P; ++p) {
      F sums[C];
#pragma unroll
      for (int i = 0; i < C; ++i) sums[i] = x[p][H + i] * x[p][H + i];
      add_neighbours<H>(x[p], sums, args.before, args.after,
                        [](F cell, F sum) { return fma(cell, cell, sum); });
#pragma unroll
      for (int i = 0; i < C; ++i) {
        const F scale = args.math.scale(sums[i]);
        weighed[p][H + i] *= quick_power<T>(scale, args.math.exponent);
        const F term = weighed[p][H + i] * quick_quotient<T>(x[p][H + i], scale);
        terms[p][2 * H + i] = i < windows_end - window ? term : 0;
      }
#pragma unroll
      for (int i = 0; i < C; ++i) sums[i] = terms[p][H + i];
      add_neighbours<H>(terms[p], sums, args.after, args.before,
                        [](F term, F sum) { return sum + term; });
#pragma unroll
      for (int i = 0; i < C; ++i)
        results[i][p] = args.math.gradient(x[p][i], weighed[p][i], sums[i]);
#pragma unroll
      for (int j = 0; j < 2 * H; ++j) x[p][j] = x[p][j + C], terms[p][j] = terms[p][j + C];
#pragma unroll
      for (int j = 0; j < H; ++j) weighed[p][j] = weighed[p][j + C];
    }
#pragma unroll
    for (int i = 0; i < C; ++i) {
      const uint32_t in_strip = window - H + i - strip.start;
      store_if(in_strip < end - strip.start, out.at(i), rounded_pack<P, T>(results[i]));
    }
  }
}

template <class T, int P>
class Strips {
 public:
  explicit Strips(const LrnLayout& layout) {
    for (int axis = 0; axis < static_cast<int>(layout.pixels.axes.size()); ++axis) {
      const ElementwiseLayout::SharedAxis& given = layout.pixels.axes[axis];
      const int pack = axis == 0 ? P : 1;
      if (axis < kAxes - 1) args_.extents[axis] = Divider<uint32_t>(divide_up(given.extent, pack));
      for (int k = 0; k < kOperands; ++k) args_.strides[axis][k] = given.strides[k] * pack;
    }
    std::copy_n(layout.channel_strides.begin(), kOperands, args_.channel_strides);
    args_.pixels = divide_up(layout.pixels.count, P);
    args_.channels = layout.channels;
    args_.before = layout.before;
    args_.after = layout.after;
    args_.math = LrnMath<Computed<T>>(layout);
    if (layout.reach() <= kShortReach) {
      layout.backward ? choose<kShortReach, true>() : choose<kShortReach, false>();
    } else {
      layout.backward ? choose<kMaxReach, true>() : choose<kMaxReach, false>();
    }
  }

  bool walks() const { return walks_; }

  void launch(char* const* operands, void* stream) const {
    Args args = args_;
    std::copy_n(operands, kOperands, args.operands);
    cuda::launch(kernel_, grid_, stream, args);
  }

 private:
  using Args = StripArgs<Computed<T>>;

  void use(void (*kernel)(Args), int threads, int64_t strip_channels) {
    kernel_ = kernel;
    args_.strip_channels = strip_channels;
    args_.strips = Divider<uint32_t>(divide_up(args_.channels, strip_channels));
    grid_ = {divide_up(args_.pixels, threads) * args_.strips.divisor, threads};
  }

  // Uses the first of these lengths that holds all the channels, if one does.
  template <bool kBackward, int... kAll>
  bool use_one_strip() {
    constexpr int kThreads = strip_shape(sizeof(T), kMaxReach, kBackward).threads;
    return ((args_.channels <= kAll &&
             (use(lrn_strips<T, P, kMaxReach, kBackward, kAll>, kThreads, kAll), true)) ||
            ...);
  }

  template <int kReach, bool kBackward>
  void choose() {
    constexpr StripShape kShape = strip_shape(sizeof(T), kReach, kBackward);
    if constexpr (kBackward && sizeof(T) < 8) {
      if (use_one_strip<true, 4, 8, 12, 16>()) return;
    } else if constexpr (kBackward) {
      if (use_one_strip<true, 4, 8>()) return;
    } else if constexpr (kIsHalf<T>) {
      if (use_one_strip<false, 4, 8, 12>()) return;
    }
    if constexpr (kBackward && kIsHalf<T> && kReach > kShortReach) {
      const int64_t strips = std::clamp<int64_t>(kWalksToFillDevice / args_.pixels, 1,
                                                 divide_up(args_.channels, kShape.channels));
      walks_ = true;
      use(lrn_walks<T, P, kReach>, kWalkThreads, divide_up(args_.channels, strips));
    } else {
      use(lrn_strips<T, P, kReach, kBackward>, kShape.threads, kShape.channels);
    }
  }

  Args args_{};
  Grid grid_;
  bool walks_ = false;
  void (*kernel_)(Args);
};

// Whether pixels lie in aligned packs of `bytes`, given aligned pointers.
bool lies_in_packs(const LrnLayout& layout, int bytes) {
  const std::vector<ElementwiseLayout::SharedAxis>& axes = layout.pixels.axes;
  int64_t bits = axes[0].extent * layout.dtype.size;
  for (int k = 0; k < layout.operand_count(); ++k) {
    if (axes[0].strides[k] != layout.pixels.operands[k].size) return false;
    bits |= layout.channel_strides[k];
    for (size_t axis = 1; axis < axes.size(); ++axis) bits |= axes[axis].strides[k];
  }
  return bits % bytes == 0;
}

template <class T>
class StripsLauncher final : public Kernel {
 public:
  explicit StripsLauncher(const LrnLayout& layout)
      : single_(layout), packed_(layout), has_packs_(lies_in_packs(layout, kPack * sizeof(T))) {
    (single_.walks() ? kWalksName : kStripsName).choose();
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    const auto aligned = [](const char* at) { return misalignment(at, kPack * sizeof(T)) == 0; };
    const bool packed = has_packs_ && std::all_of(operands, operands + kOperands, aligned);
    packed ? packed_.launch(operands, context.stream) : single_.launch(operands, context.stream);
  }

 private:
  static constexpr int kPack = sizeof(T) == 2 ? 2 : 1;

  Strips<T, 1> single_;
  Strips<T, kPack> packed_;
  bool has_packs_;
};

}  // namespace

KernelPointer plan_lrn_strips(const LrnLayout& layout) {
  constexpr int64_t kLimit = INT32_MAX - (1 << 10);
  int64_t largest = std::max(layout.pixels.count, layout.channels);
  for (const int64_t stride : layout.channel_strides) largest = std::max(largest, std::abs(stride));
  if (layout.pixels.axes.size() > kAxes || largest > kLimit) return nullptr;
  return visit_float(layout.dtype, [&](auto tag) -> KernelPointer {
    return std::make_unique<StripsLauncher<typename decltype(tag)::type>>(layout);
  });
}

}  // namespace pyops::cuda

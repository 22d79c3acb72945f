// Chooses the kernel of lrn, and holds the one for any layout, window and constants: a thread has
// one cell, and reads its window through the caches.

#include <algorithm>

#include "cuda/lrn/kernels.cuh"
#include "cuda/runtime/walk.cuh"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "lrn.cells"};

constexpr int kOperands = LrnLayout::kOperands;

// Where there are planes, a block has one sector's worth of neighbouring pixels.
constexpr int kPlanePixels = 8;

template <class F>
struct AnyArgs {
  char* operands[kOperands];
  int64_t channel_strides[kOperands];
  int64_t pixels;
  int64_t channels;
  int64_t before;
  int64_t after;
  uint32_t tiles;
  uint32_t tile_channels;  // a block has a tile of channels for each of its pixels
  uint32_t channel_step;   // from a thread to the one with the next channel
  int backward;
  LrnMath<F> math;
  DeviceWalk walks[kOperands];
};

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    lrn_any(const __grid_constant__ AnyArgs<Computed<T>> args) {
  using F = Computed<T>;
  __shared__ F terms[kBlockThreads];
  const uint32_t tile = args.tile_channels;
  const uint32_t step = args.channel_step;
  const uint32_t lane = threadIdx.x / step % tile;
  const int64_t pixel = int64_t{blockIdx.x / args.tiles} * (kBlockThreads / tile) +
                        (step == 1 ? threadIdx.x / tile : threadIdx.x % step);
  const int64_t start = int64_t{blockIdx.x % args.tiles} * tile;
  const int64_t own = start + lane;
  const int64_t channels = pixel < args.pixels ? args.channels : 0;
  int64_t offsets[kOperands];
#pragma unroll
  for (int k = 0; k < kOperands; ++k) offsets[k] = args.walks[k].offset_of(pixel);
  const auto at = [&](int k, int64_t channel) {
    return args.operands[k] + offsets[k] + channel * args.channel_strides[k];
  };
  const auto read = [&](int k, int64_t channel) {
    return number_cast<F>(load_number_if<T>(true, at(k, channel)));
  };
  const auto scale_of = [&](int64_t channel) {
    F squares = 0;
    const int64_t last = min(channel + args.after, channels - 1);
    for (int64_t c = max(channel - args.before, int64_t{0}); c <= last; ++c) {
      const F x = read(LrnLayout::kX, c);
      squares = fma(x, x, squares);
    }
    return args.math.scale(squares);
  };

  // The terms of the windows that reach into the tile pass through shared memory, a tile at a time.
  F sum = 0;
  const int64_t stop = args.backward ? min(start + tile + args.before, args.channels) : 0;
  for (int64_t first = max(start - args.after, int64_t{0}); first < stop; first += tile) {
    if (const int64_t c = first + lane; c < min(stop, channels)) {
      const F scale = scale_of(c);
      terms[threadIdx.x] = read(LrnLayout::kThird, c) * pow(scale, args.math.exponent) *
                           (read(LrnLayout::kX, c) / scale);
    }
    __syncthreads();
    const int64_t end = min(min(own + args.before + 1, first + tile), channels);
    for (int64_t c = max(own - args.after, first); c < end; ++c) {
      sum += terms[threadIdx.x + (c - first - lane) * step];
    }
    __syncthreads();
  }

  if (own >= channels) return;
  const F x = read(LrnLayout::kX, own);
  const F scale = scale_of(own);
  const F power = pow(scale, args.math.exponent);
  *reinterpret_cast<T*>(at(LrnLayout::kResult, own)) = number_cast<T>(
      args.backward ? args.math.gradient(x, read(LrnLayout::kThird, own) * power, sum) : x * power);
  if (!args.backward && args.operands[LrnLayout::kThird] != nullptr) {
    *reinterpret_cast<F*>(at(LrnLayout::kThird, own)) = scale;
  }
}

template <class T>
class AnyLauncher final : public Kernel {
 public:
  explicit AnyLauncher(const LrnLayout& layout) {
    std::copy_n(layout.channel_strides.begin(), kOperands, args_.channel_strides);
    args_.pixels = layout.pixels.count;
    args_.channels = layout.channels;
    args_.before = layout.before;
    args_.after = layout.after;
    uint32_t tile = kBlockThreads / (layout.has_planes() ? kPlanePixels : 1);
    while (tile / 2 >= layout.channels) tile /= 2;
    args_.tile_channels = tile;
    args_.channel_step = layout.has_planes() ? kBlockThreads / tile : 1;
    args_.tiles = divide_up(layout.channels, tile);
    args_.backward = layout.backward;
    args_.math = LrnMath<Computed<T>>(layout);
    for (int k = 0; k < kOperands; ++k) {
      args_.walks[k] = DeviceWalk(layout.pixels.operands[k % layout.operand_count()].walk);
    }
    blocks_ = divide_up(args_.pixels, kBlockThreads / tile) * divide_up(layout.channels, tile);
    kName.choose();
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    for (const DeviceWalk& walk : args_.walks) walk.require_fit();
    AnyArgs<Computed<T>> args = args_;
    std::copy_n(operands, kOperands, args.operands);
    launch(lrn_any<T>, {blocks_, kBlockThreads}, context.stream, args);
  }

 private:
  AnyArgs<Computed<T>> args_{};
  int64_t blocks_;
};

}  // namespace

KernelPointer plan_lrn(const LrnLayout& layout) {
  const bool quick_power_serves = layout.alpha >= 0 && layout.k >= 0 && layout.beta != 0;
  if (quick_power_serves && layout.reach() <= kMaxReach) {
    if (auto rows = plan_lrn_rows(layout)) return rows;
    if (auto strips = plan_lrn_strips(layout)) return strips;
  }
  return visit_float(layout.dtype, [&](auto tag) -> KernelPointer {
    return std::make_unique<AnyLauncher<typename decltype(tag)::type>>(layout);
  });
}

}  // namespace pyops::cuda

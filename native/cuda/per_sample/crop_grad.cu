// crop_grad: finds the windows that give to each block's cells, in rising order.

#include "cuda/per_sample/crop.h"
#include "cuda/per_sample/crop_sums.h"
#include "cuda/runtime/runtime.h"

namespace pyops::cuda {
namespace {

const KernelName kSums{Device::cuda, "crop_grad.sums"};
const KernelName kAnySums{Device::cuda, "crop_grad.any_sums"};
const KernelName kSort{Device::cuda, "crop_grad.sort"};

constexpr int kWarp = 32;
constexpr uint32_t kAllLanes = 0xffffffff;

struct SortArgs {
  static constexpr int kThreads = 1024;
  static constexpr int kDigitBits = 8;

  CropCall call;
  uint32_t* order;  // with room for two lists of the windows
  int32_t passes;
};

// A stable radix sort by one block. Each warp counts the digits of its part, and then places them.
__global__ void __launch_bounds__(SortArgs::kThreads)
    sort_windows(const __grid_constant__ SortArgs args) {
  constexpr int kWarps = SortArgs::kThreads / kWarp;
  constexpr int kDigits = 1 << SortArgs::kDigitBits;
  __shared__ uint32_t places[kWarps][kDigits];
  __shared__ uint32_t totals[kDigits];
  const uint32_t count = args.call.window_count;
  const uint32_t lane = threadIdx.x % kWarp;
  const uint32_t warp = threadIdx.x / kWarp;
  const uint32_t part = divide_up(count, SortArgs::kThreads) * kWarp;
  for (int pass = 0; pass < args.passes; ++pass) {
    uint32_t* const to = args.order + (args.passes - 1 - pass) % 2 * int64_t{count};
    const uint32_t* const from = args.order + (args.passes - pass) % 2 * int64_t{count};
    const auto sweep = [&](bool writes) {
      for (uint32_t k = warp * part + lane; k < (warp + 1) * part; k += kWarp) {
        const uint32_t active = __ballot_sync(kAllLanes, k < count);
        if (k < count) {
          const uint32_t window = pass == 0 ? k : from[k];
          const int digit =
              args.call.source_of(window) >> (pass * SortArgs::kDigitBits) & (kDigits - 1);
          const uint32_t equals = __match_any_sync(active, digit);
          const uint32_t place = places[warp][digit] + __popc(equals & ((1u << lane) - 1));
          __syncwarp(active);
          if (equals >> lane == 1) places[warp][digit] = place + 1;
          if (writes) to[place] = window;
        }
        __syncwarp();
      }
      __syncthreads();
    };
    for (int digit = lane; digit < kDigits; digit += kWarp) places[warp][digit] = 0;
    __syncwarp();
    sweep(false);
    if (threadIdx.x < kDigits) {
      uint32_t total = 0;
      for (int w = 0; w < kWarps; ++w) total += places[w][threadIdx.x];
      totals[threadIdx.x] = total;
    }
    __syncthreads();
    if (threadIdx.x < kDigits) {
      uint32_t place = 0;
      for (uint32_t digit = 0; digit < threadIdx.x; ++digit) place += totals[digit];
      for (int w = 0; w < kWarps; ++w) {
        const uint32_t own = places[w][threadIdx.x];
        places[w][threadIdx.x] = place;
        place += own;
      }
    }
    __syncthreads();
    sweep(true);
  }
}

// How many of the sorted windows come from sources before this one. A warp searches together.
__device__ int64_t windows_before(const CropCall& call, const uint32_t* order, int64_t source) {
  int64_t low = 0;
  for (int64_t width = call.window_count; width > 0;) {
    const int64_t step = divide_up(width, kWarp);
    const int64_t probe = low + (threadIdx.x % kWarp + 1) * step - 1;
    const bool before = probe < call.window_count && call.source_of(order[probe]) < source;
    low += __popc(__ballot_sync(kAllLanes, before)) * step;
    width = step - 1;
  }
  return low;
}

template <class T>
__global__ void __launch_bounds__(kSumThreads,
                                  kSumBlocks - (sizeof(typename CropSums<T>::Real) == 8))
    crop_sums(const __grid_constant__ typename CropSums<T>::Args args) {
  using Sums = CropSums<T>;
  using Index = typename Sums::Index;
  constexpr int kWarps = kSumThreads / kWarp;
  __shared__ uint32_t giving[kWarps];
  const CropCall& call = args.call;
  const Index first = Index{blockIdx.x} * kSumThreads;
  const Index last = min(first + kSumThreads, args.threads) - 1;
  const bool active = first + threadIdx.x <= last;
  Sums sums(args, min(first + threadIdx.x, last));

  const bool searches = !call.one_to_one();
  int64_t begin = searches ? 0 : sums.source();
  int64_t end = searches ? call.window_count : begin + 1;
  if (args.order != nullptr) {
    begin = windows_before(call, args.order, args.source_threads.quotient(first));
    end = windows_before(call, args.order, args.source_threads.quotient(last) + 1);
  }
  const auto window_at = [&](int64_t k) -> int64_t { return args.order ? args.order[k] : k; };
  for (; begin < end; begin += kSumThreads) {
    if (searches) {
      const int64_t k = begin + threadIdx.x;
      const bool gives = k < end && Sums::may_give(args, window_at(k), first, last);
      const uint32_t lanes = __ballot_sync(kAllLanes, gives);
      __syncthreads();
      if (threadIdx.x % kWarp == 0) giving[threadIdx.x / kWarp] = lanes;
      __syncthreads();
    }
#pragma unroll 1
    for (int warp = 0; warp < (searches ? kWarps : 1); ++warp) {
      for (uint32_t lanes = searches ? giving[warp] : 1; lanes != 0; lanes &= lanes - 1) {
        const int64_t window = window_at(begin + warp * kWarp + __ffs(lanes) - 1);
        if (!searches || call.source_of(window) == sums.source()) sums.add(window);
      }
    }
  }
  if (active) sums.store();
}

class CropGrad final : public Kernel {
 public:
  explicit CropGrad(const CropLayout& layout) : layout_(layout) {
    const CropCall& call = layout.call;
    const DType dtype = call.source_dtype;
    const uint64_t bits = layout.source_stride_bits() | layout.window_stride_bits();
    if (dtype == call.window_dtype && !dtype.swapped && bits % dtype.size == 0) {
      usual_ = plan_sums<false>(layout);
    }
    sorts_ = call.picks && call.source_count > 1 && call.window_count > kMostUnsortedSamples &&
             call.window_count <= INT32_MAX;
  }

  int64_t scratch_size(bool) const override {
    return sorts_ ? 2 * layout_.call.window_count * sizeof(uint32_t) : 0;
  }

  void add_names(bool, KernelNames& names) const override {
    if (sorts_) names.push_back(&kSort);
    names.push_back(usual_ ? &kSums : &kAnySums);
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    const BoundCrop bound(layout_, operands);
    const CropCall& call = bound.call;
    uint32_t* const order = sorts_ ? static_cast<uint32_t*>(context.scratch) : nullptr;
    if (sorts_) {
      SortArgs sort{call, order, 1};
      while ((call.source_count - 1) >> (sort.passes * SortArgs::kDigitBits - 1) > 1) ++sort.passes;
      launch(sort_windows, {1, SortArgs::kThreads}, context.stream, sort);
    }
    const auto sum = [&](auto tag, auto args) {
      args.call = call;
      args.order = order;
      launch(crop_sums<typename decltype(tag)::type>,
             {divide_up(args.threads, kSumThreads), kSumThreads}, context.stream, args);
    };
    const uint64_t bits = bound.source_bits | reinterpret_cast<uintptr_t>(call.windows);
    if (usual_ && bits % call.source_dtype.size == 0) {
      visit_float(call.source_dtype, [&](auto tag) { sum(tag, *usual_); });
    } else {
      sum(Tag<AnyFloat>{}, *plan_sums<true>(layout_));
    }
  }

 private:
  CropLayout layout_;
  std::optional<SumArgs<false>> usual_;
  bool sorts_;
};

}  // namespace

KernelPointer plan_crop_grad(const CropLayout& layout) {
  return std::make_unique<CropGrad>(layout);
}

}  // namespace pyops::cuda

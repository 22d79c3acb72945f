// crop_grad: groups the windows, and gives each thread of sums.h those that may reach its cells.

#include "cuda/crop/crop.h"
#include "cuda/crop/groups.h"
#include "cuda/crop/sums.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {
namespace {

const KernelName kSums{Device::cuda, "crop_grad.sums"};
const KernelName kAnySums{Device::cuda, "crop_grad.any_sums"};
const KernelName kGroups{Device::cuda, "crop_grad.groups"};

struct ListArgs {
  CropCall call;
  WindowGrid grid;
  Groups groups;
};

// A thread for each window finds its bucket.
__global__ void __launch_bounds__(kBlockThreads)
    list_windows(const __grid_constant__ ListArgs args) {
  const uint32_t window = blockIdx.x * kBlockThreads + threadIdx.x;
  if (window >= args.groups.count) return;
  const int64_t bucket = args.grid.bucket_of(args.call, window);
  args.groups.lists.keys[window] = bucket < 0 ? args.groups.key_count : bucket;
  args.groups.lists.members[window] = window;
}

template <class T, bool kOneToOne>
__global__ void __launch_bounds__(kSumThreads,
                                  kSumBlocks - (sizeof(typename CropSums<T>::Real) == 8))
    crop_sums(const __grid_constant__ typename CropSums<T>::Args args) {
  using Index = typename CropSums<T>::Index;
  const Index thread = Index{blockIdx.x} * kSumThreads + threadIdx.x;
  if (thread >= args.threads) return;
  CropSums<T> sums(args, thread);
  if constexpr (kOneToOne) {
    Index window = thread;
    const int64_t first = int64_t{args.source_threads.split(window)} * args.share;
    const char* const share = args.call.windows + window * args.call.window_step + first;
#pragma unroll 1
    for (uint32_t at = 0; at < args.share; at += kLineBytes) prefetch_to_l2(share + at);
    sums.add(window);
  } else {
    sums.add_near_windows();
  }
  sums.store();
}

class CropGrad final : public Kernel {
 public:
  explicit CropGrad(const CropLayout& layout) : layout_(layout) {
    const CropCall& call = layout.call;
    const DType dtype = call.source_dtype;
    const uint64_t bits = layout.source_stride_bits() | layout.window_stride_bits();
    groups_ = needs_groups(call);
    if (groups_) grid_ = WindowGrid(layout);
    if (dtype == call.window_dtype && !dtype.swapped && bits % dtype.size == 0) {
      usual_ = plan_sums<false>(layout, grid_);
    }
    if (groups_) kGroups.choose();
    (usual_ ? kSums : kAnySums).choose();
  }

  int64_t scratch_size(bool) const override {
    return groups_ ? Groups::scratch_size(layout_.call.window_count, grid_.buckets) : 0;
  }

  void run(char* const* operands, const Context& context) const override {
    const DeviceScope scope(context.device);
    const BoundCrop bound(layout_, operands);
    const CropCall& call = bound.call;
    const Groups groups = groups_ ? grouped_windows(call, grid_, context) : Groups{};
    const auto sum = [&](auto kernel, auto args) {
      args.call = call;
      args.groups = groups;
      launch(kernel, {divide_up(args.threads, kSumThreads), kSumThreads}, context.stream, args);
    };
    const uint64_t bits = bound.source_bits | reinterpret_cast<uintptr_t>(call.windows);
    if (!usual_ || bits % call.source_dtype.size != 0) {
      return sum(crop_sums<AnyFloat, false>, *plan_sums<true>(layout_, grid_));
    }
    visit_float(call.source_dtype, [&](auto tag) {
      using T = typename decltype(tag)::type;
      sum(call.one_to_one() ? crop_sums<T, true> : crop_sums<T, false>, *usual_);
    });
  }

 private:
  CropLayout layout_;
  WindowGrid grid_;
  std::optional<SumArgs<false>> usual_;
  bool groups_;
};

}  // namespace

Groups grouped_windows(const CropCall& call, const WindowGrid& grid, const Context& context) {
  Groups groups(context.scratch, call.window_count, grid.buckets);
  launch(list_windows, one_each(groups.count), context.stream, {call, grid, groups});
  groups.sort(context);
  return groups;
}

KernelPointer plan_crop_grad(const CropLayout& layout) {
  return std::make_unique<CropGrad>(layout);
}

}  // namespace pyops::cuda

// The gradient of pad for a batch of small blocks, such as tiny planes and volumes. Some whole
// blocks are brought into shared memory, pads and all, and are folded there one axis at a time.

#include <algorithm>

#include "cuda/pad_grad/kernels.cuh"
#include "cuda/pad_grad/tuning.h"
#include "cuda/runtime/staging.cuh"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "pad_grad.blocks"};

constexpr int kMostPasses = 4;

PYOPS_INLINE constexpr int cells_per_thread(int size) {
  return (size == 2 ? 2 : 1) * kUnitsPerThread;
}

// Folds the middle axis of (outer, pitch, inner) into (outer, extent, inner). A thread's cells
// have the same index along it, and are evenly spaced along one of the others. Sizes count
// elements.
struct Pass {
  FoldedAxis<uint32_t> axis;
  Divider<uint32_t> extent;
  Divider<uint32_t> lanes;  // the threads along the inner axis
  Divider<uint32_t> inner;
  uint32_t long_ends;  // whether the first and the last index, in edge mode, are left to `sum_ends`
  uint32_t in_slab;    // pitch * inner
  uint32_t out_slab;
  uint32_t block_slabs;
  uint32_t threads;
  uint32_t slab_hop;  // from one cell of a thread to the next
  uint32_t lane_hop;
};

struct BlockArgs {
  char* dx;
  const char* grad;
  uint32_t blocks;
  uint32_t tile_blocks;
  uint32_t grad_stride;
  uint32_t grad_reach;  // of one block
  uint32_t dx_stride;
  uint32_t second_buffer;  // in vectors
  int pass_count;
  Pass passes[kMostPasses];
};

// A thread has one cell, so that a warp is not held up by two of its lanes. The last warps begin.
template <class From, class To>
__device__ __forceinline__ void sum_ends(const Pass& pass, uint32_t slabs, const From* from,
                                         To* to) {
  const uint32_t inner = pass.inner.divisor;
  const uint32_t count = slabs * inner;
  for (uint32_t k = kBlockThreads - 1 - threadIdx.x; k < 2 * count; k += kBlockThreads) {
    const uint32_t index = k < count ? 0 : pass.extent.divisor - 1;
    uint32_t slab = k < count ? k : k - count;
    const uint32_t lane = pass.inner.split(slab);
    const From* const cells = from + slab * pass.in_slab + lane;
    const Readers<uint32_t> s = pass.axis.readers(index);
    Computed<To> sum = 0;
#pragma unroll 4
    for (uint32_t at = s.position; at < s.end; ++at)
      sum += number_cast<Computed<To>>(cells[at * inner]);
    to[slab * pass.out_slab + index * inner + lane] = number_cast<To>(sum);
  }
}

template <int N, class From, class To>
__device__ __forceinline__ void fold_axis(const Pass& pass, uint32_t blocks, const From* from,
                                          To* to) {
  using F = Computed<To>;
  const uint32_t slabs = blocks * pass.block_slabs;
  const uint32_t inner = pass.inner.divisor;
  if (pass.long_ends) sum_ends(pass, slabs, from, to);
  const uint32_t in_hop = pass.slab_hop * pass.in_slab + pass.lane_hop;
  const uint32_t out_hop = pass.slab_hop * pass.out_slab + pass.lane_hop;
  for (uint32_t k = threadIdx.x; k < pass.threads; k += kBlockThreads) {
    uint32_t slab = k;
    const uint32_t lane = pass.lanes.split(slab);
    const uint32_t index = pass.extent.split(slab);
    if (pass.long_ends && (index == 0 || index == pass.extent.divisor - 1)) continue;
    bool wanted[N];
    const From* cells[N];
    F sums[N];
#pragma unroll
    for (int j = 0; j < N; ++j) {
      wanted[j] = (slab + j * pass.slab_hop < slabs) & (lane + j * pass.lane_hop < inner);
      cells[j] = from + (wanted[j] ? slab * pass.in_slab + lane + j * in_hop : 0);
      sums[j] = 0;
    }
    Readers<uint32_t> s = pass.axis.readers(index);
#pragma unroll 1
    do {
#pragma unroll
      for (int j = 0; j < N; ++j) sums[j] += number_cast<F>(cells[j][s.position * inner]);
      s.next();
    } while (s.valid());
    const uint32_t first = slab * pass.out_slab + index * inner + lane;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (wanted[j]) to[first + j * out_hop] = number_cast<To>(sums[j]);
    }
  }
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads, 4)
    pad_grad_blocks(const __grid_constant__ BlockArgs args) {
  using Unit = Word<sizeof(T)>;
  using F = Computed<T>;
  constexpr int N = cells_per_thread(sizeof(T));
  extern __shared__ uint4 tile[];
  const uint32_t first = blockIdx.x * args.tile_blocks;
  const uint32_t blocks = min(args.blocks - first, args.tile_blocks);
  const Unit* const source = reinterpret_cast<const Unit*>(args.grad) + first * args.grad_stride;
  Unit* const copy =
      reinterpret_cast<Unit*>(tile) + misalignment(source, sizeof(uint4)) / sizeof(T);
  T* const dx = reinterpret_cast<T*>(args.dx) + first * args.dx_stride;
  start_staging(copy, source, (blocks - 1) * args.grad_stride + args.grad_reach);
  finish_staging();

  const T* const terms = reinterpret_cast<const T*>(copy);
  if (args.pass_count == 1) return fold_axis<N>(args.passes[0], blocks, terms, dx);
  const auto sums = [&](int pass) {
    return reinterpret_cast<F*>(tile + (pass % 2 == 0 ? args.second_buffer : 0));
  };
  fold_axis<N>(args.passes[0], blocks, terms, sums(0));
  __syncthreads();
#pragma unroll
  for (int pass = 1; pass < kMostPasses; ++pass) {
    if (pass + 1 == args.pass_count)
      return fold_axis<N>(args.passes[pass], blocks, sums(pass - 1), dx);
    if (pass + 1 == kMostPasses) break;
    fold_axis<N>(args.passes[pass], blocks, sums(pass - 1), sums(pass));
    __syncthreads();
  }
}

// Gives a pass the threads for a tile.
void share_out(Pass& pass, int64_t tile_blocks, uint32_t cells) {
  const int64_t slabs = tile_blocks * pass.block_slabs;
  const uint32_t inner = pass.inner.divisor;
  const bool along_inner =
      inner >= cells * kWarpThreads / 2 || (slabs < 2 * cells && inner >= 2 * cells);
  pass.lanes = Divider<uint32_t>(divide_up(inner, along_inner ? cells : 1));
  const int64_t groups = divide_up(slabs, along_inner ? 1 : cells);
  pass.lane_hop = along_inner ? pass.lanes.divisor : 0;
  pass.slab_hop = along_inner ? 0 : groups;
  pass.threads = groups * pass.extent.divisor * pass.lanes.divisor;
}

}  // namespace

KernelPointer plan_pad_grad_blocks(const PadGradLayout& layout) {
  const int64_t size = layout.dtype.size;
  const Axis& batch = layout.axes[0];
  if (batch.padded() || batch.out_stride > kFoldedTileBytes) return nullptr;
  BlockArgs args{};
  // Gaps in the gradient are carried along until a pass leaves them out.
  int64_t slabs = 1;
  int64_t buffer_bytes[] = {batch.out_stride, 0};
  for (auto axis = layout.axes.begin() + 1; axis != layout.axes.end(); slabs *= axis++->extent) {
    const int64_t slab_bytes = axis[-1].out_stride;
    if (axis->out_stride == 0 || slab_bytes < axis->length() * axis->out_stride) return nullptr;
    if (slab_bytes == axis->extent * axis->out_stride) continue;
    if (args.pass_count == kMostPasses) return nullptr;
    Pass& pass = args.passes[args.pass_count++];
    pass.axis = FoldedAxis<uint32_t>(*axis);
    pass.extent = Divider<uint32_t>(axis->extent);
    pass.inner = Divider<uint32_t>(axis->out_stride / size);
    pass.long_ends = has_wide_edges(*axis);
    pass.in_slab = slab_bytes / size;
    pass.out_slab = axis->extent * pass.inner.divisor;
    pass.block_slabs = slabs;
  }
  for (int k = 0; k + 1 < args.pass_count; ++k) {
    const Pass& pass = args.passes[k];
    int64_t& bytes = buffer_bytes[1 - k % 2];
    bytes = std::max<int64_t>(bytes, pass.block_slabs * pass.out_slab * layout.dtype.sum_size());
  }
  const int64_t block_bytes = buffer_bytes[0] + buffer_bytes[1];
  if (args.pass_count == 0 || block_bytes > kFoldedTileBytes) return nullptr;

  args.blocks = batch.extent;
  args.tile_blocks = kFoldedTileBytes / block_bytes;
  args.grad_stride = batch.out_stride / size;
  args.grad_reach = (layout.grad_reach() - (batch.extent - 1) * batch.out_stride) / size;
  args.dx_stride = slabs;
  args.second_buffer = divide_up(args.tile_blocks * buffer_bytes[0], sizeof(uint4)) + 1;
  for (int k = 0; k < args.pass_count; ++k)
    share_out(args.passes[k], args.tile_blocks, cells_per_thread(size));
  const Grid grid{divide_up(args.blocks, args.tile_blocks), kBlockThreads,
                  args.second_buffer * int64_t{sizeof(uint4)} + args.tile_blocks * buffer_bytes[1]};
  return visit_float(layout.dtype, [&](auto tag) {
    return pad_grad_launcher(kName, pad_grad_blocks<typename decltype(tag)::type>, grid, args);
  });
}

}  // namespace pyops::cuda

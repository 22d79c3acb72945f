// index_sample. Long rows that are read densely are first staged in shared memory.

#include <algorithm>

#include "core/divider.h"
#include "cuda/index_sample/indices.cuh"
#include "cuda/index_sample/plan.h"
#include "cuda/index_sample/tuning.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/staging.cuh"

namespace pyops::cuda {
namespace {

const KernelName kDirectName{Device::cuda, "index_sample.direct"};
const KernelName kStagedName{Device::cuda, "index_sample.staged"};

using L = IndexSampleLayout;
constexpr int N = kUnitsPerThread;

template <class Index, int kCapacity>
struct SampleArgs {
  struct Axis {
    Divider<Index> extent;
    int64_t strides[ElementwiseLayout::kMaxOperands];
  };

  uint4 fill;
  const char* wide_fill;  // in device memory; stands in for `fill` if it is not null
  const char* x;
  char* out;
  int64_t slot_stride;
  Indices indices;
  Index count;
  uint32_t tile_rows;  // for the staged kernel
  int rank;
  Axis axes[kCapacity];

  template <int kOperand>
  __device__ __forceinline__ void locate(const Index (&position)[N], int64_t (&offset)[N]) const {
    Index rest[N];
#pragma unroll
    for (int j = 0; j < N; ++j) rest[j] = position[j], offset[j] = 0;
    constexpr bool kUnrolled = kCapacity <= 4;
#pragma unroll(kUnrolled ? kCapacity : 1)
    for (int a = 0; a < (kUnrolled ? kCapacity : rank); ++a) {
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const Index index = a + 1 == kCapacity ? rest[j] : axes[a].extent.split(rest[j]);
        offset[j] += static_cast<int64_t>(index) * axes[a].strides[kOperand];
      }
    }
  }

  // Writes the cells first + j * kThreads before `end`. fetch(offset) reads x.
  template <class Unit, int kThreads, class Fetch>
  __device__ __forceinline__ void sample(Index first, Index end, Fetch fetch) const {
    Index position[N];
    bool wanted[N];
    int64_t offset[N];
    int64_t slot[N];
    Unit units[N];
#pragma unroll
    for (int j = 0; j < N; ++j) position[j] = first + j * kThreads, wanted[j] = position[j] < end;
    locate<L::kIndex>(position, offset);
    indices.load(offset, wanted, slot);
    indices.resolve(wanted, slot);
    locate<L::kSource>(position, offset);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      units[j] = first_unit<Unit>(fill);
      if (slot[j] >= 0) units[j] = fetch(offset[j] + slot[j] * slot_stride);
    }
    if (kCapacity > 4 && wide_fill != nullptr) {
      locate<L::kFill>(position, offset);
#pragma unroll
      for (int j = 0; j < N; ++j) {
        if (wanted[j] && slot[j] < 0)
          units[j] = __ldg(reinterpret_cast<const Unit*>(wide_fill + offset[j]));
      }
    }
    locate<L::kOut>(position, offset);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (wanted[j]) *reinterpret_cast<Unit*>(out + offset[j]) = units[j];
    }
  }
};

template <class Unit, class Index, int kCapacity>
__global__ void __launch_bounds__(kBlockThreads)
    sample_direct(const __grid_constant__ SampleArgs<Index, kCapacity> args) {
  args.template sample<Unit, kBlockThreads>(
      Index{blockIdx.x} * N * kBlockThreads + threadIdx.x, args.count,
      [&](int64_t offset) { return __ldg(reinterpret_cast<const Unit*>(args.x + offset)); });
}

// Axis 0 holds a row's picks, and axis 1 the rows.
template <class Unit, int kThreads>
__global__ void __launch_bounds__(kThreads)
    sample_staged(const __grid_constant__ SampleArgs<uint32_t, 2> args) {
  extern __shared__ uint4 tile[];
  const uint32_t picks = args.axes[0].extent.divisor;
  const uint32_t first_row = blockIdx.x * args.tile_rows;
  const uint32_t rows = min(args.tile_rows, args.axes[1].extent.divisor - first_row);
  const int64_t row_stride = args.axes[1].strides[L::kSource];
  const int64_t start = first_row * row_stride;
  char* const copy = reinterpret_cast<char*>(tile) + misalignment(args.x + start, sizeof(uint4));
  start_staging(reinterpret_cast<Unit*>(copy), reinterpret_cast<const Unit*>(args.x + start),
                (rows - 1) * row_stride / sizeof(Unit) + args.indices.rule.extent, kThreads);
  finish_staging();
  const uint32_t end = (first_row + rows) * picks;
  for (uint32_t first = first_row * picks + threadIdx.x; first < end; first += N * kThreads) {
    args.template sample<Unit, kThreads>(first, end, [&](int64_t offset) {
      return *reinterpret_cast<const Unit*>(copy + static_cast<uint32_t>(offset - start));
    });
  }
}

template <class Index, int kCapacity>
class SampleLauncher final : public Kernel {
 public:
  explicit SampleLauncher(const IndexSampleLayout& layout)
      : size_(layout.cells.operands[L::kOut].size),
        fill_by_value_(layout.cells.operands[L::kFill].by_value) {
    const auto& axes = layout.cells.axes;
    args_.slot_stride = layout.slot_stride;
    args_.indices.rule = layout.rule;
    args_.count = layout.cells.count;
    args_.rank = axes.size();
    for (int a = 0; a < args_.rank; ++a) {
      args_.axes[a].extent = Divider<Index>(axes[a].extent);
      std::copy(axes[a].strides.begin(), axes[a].strides.end(), args_.axes[a].strides);
    }
    grid_ = {divide_up(args_.count, N * kBlockThreads), kBlockThreads};
    kernel_ = visit_unit(size_, [](auto tag) {
      return sample_direct<typename decltype(tag)::type, Index, kCapacity>;
    });
    if constexpr (kCapacity == 2) stage_if_worthwhile(layout);
    (staged_ != nullptr ? kStagedName : kDirectName).choose();
  }

  void run(char* const* operands, const Context& context) const override {
    auto args = args_;
    if (fill_by_value_) {
      args.fill = repeated_value(operands[L::kFill], size_);
    } else {
      args.wide_fill = operands[L::kFill];
    }
    args.x = operands[L::kSource];
    args.out = operands[L::kOut];
    args.indices.data = operands[L::kIndex];
    args.indices.bad = reinterpret_cast<int*>(operands[kBadFlagOperand]);
    const bool stages = staged_ != nullptr && (staged_grid_.shared_bytes <= kSharedBytes ||
                                               staged_grid_.shared_bytes <= most_shared_bytes());
    launch(stages ? staged_ : kernel_, stages ? staged_grid_ : grid_, context.stream, args);
  }

 private:
  void stage_if_worthwhile(const IndexSampleLayout& layout) {
    if (args_.rank != 2 || args_.axes[0].strides[L::kSource] != 0 || layout.slot_stride != size_)
      return;
    const int64_t picks = args_.axes[0].extent.divisor;
    const int64_t stride = args_.axes[1].strides[L::kSource];
    if (stride < std::max(layout.rule.extent * size_, kMinStagedRowBytes) ||
        stride > picks * kSectorBytes) {
      return;
    }
    args_.tile_rows =
        std::max<int64_t>(std::min(kSampledTileBytes / stride, kSampledTileBytes / picks), 1);
    const int64_t blocks = divide_up(args_.axes[1].extent.divisor, args_.tile_rows);
    if (blocks < kMinStagedBlocks) return;
    const bool is_long = stride > kStagedTileBytes;
    staged_grid_ = {blocks, is_long ? kMostBlockThreads : kBlockThreads,
                    args_.tile_rows * stride + int64_t{sizeof(uint4)}};
    staged_ = visit_unit(size_, [&](auto tag) {
      using Unit = typename decltype(tag)::type;
      return is_long ? sample_staged<Unit, kMostBlockThreads> : sample_staged<Unit, kBlockThreads>;
    });
  }

  int size_;
  bool fill_by_value_;
  SampleArgs<Index, kCapacity> args_{};
  Grid grid_{};
  void (*kernel_)(SampleArgs<Index, kCapacity>);
  Grid staged_grid_{};
  void (*staged_)(SampleArgs<Index, kCapacity>) = nullptr;  // if the device has the memory
};

}  // namespace

KernelPointer plan_indexed(const IndexSampleLayout& layout) {
  if (layout.row_cells > 1) return plan_rows(layout);
  const int rank = layout.cells.axes.size();
  if (rank > 4 || layout.cells.count > INT32_MAX || !layout.cells.operands[L::kFill].by_value) {
    return std::make_unique<SampleLauncher<uint64_t, 64>>(layout);
  }
  if (rank > 2) return std::make_unique<SampleLauncher<uint32_t, 4>>(layout);
  return std::make_unique<SampleLauncher<uint32_t, 2>>(layout);
}

}  // namespace pyops::cuda

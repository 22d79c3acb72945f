#pragma once

// What the kernels of index_sample's gradient share. Sum is float, or double for a double gradient.

#include "cuda/index_sample/indices.cuh"
#include "cuda/index_sample/plan.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/staging.cuh"
#include "cuda/runtime/tuning.h"
#include "cuda/runtime/walk.cuh"

namespace pyops::cuda {

// Shared memory beyond a run of sums, for it to be misaligned as dx is and cleared in vectors.
constexpr int64_t kSumsMargin = 3 * sizeof(uint4);

// Whether neighbouring groups can be taken as one: dx is dense, and picks lie in a table. A group
// of one slot has no stride to go on by.
inline bool rows_follow(const IndexSampleGradLayout& layout) {
  return layout.rule.extent > 1 && layout.dx.all.is_dense(layout.dtype.size) &&
         layout.picks_evenly_spaced() && layout.grad.groups.steps.size() == 1 &&
         layout.index.groups.steps.size() == 1;
}

struct Scatter {
  char* dx;
  const char* grad;
  Indices indices;
  DType dtype;
  uint64_t groups;
  uint64_t picks;  // of a group
  int64_t slot_stride;
  // Used if a group's picks are evenly spaced in both arrays.
  int evenly_spaced;
  int64_t grad_step;
  int64_t index_step;
  DeviceWalk dx_groups, grad_groups, index_groups, grad_picks, index_picks;

  explicit Scatter(const IndexSampleGradLayout& layout)
      : dx(),
        grad(),
        indices{layout.rule, nullptr, nullptr},
        dtype(layout.dtype),
        groups(layout.groups()),
        picks(layout.picks()),
        slot_stride(layout.dx.picks.steps[0].stride),
        evenly_spaced(layout.picks_evenly_spaced()),
        grad_step(layout.grad.picks.steps[0].stride),
        index_step(layout.index.picks.steps[0].stride),
        dx_groups(layout.dx.groups),
        grad_groups(layout.grad.groups),
        index_groups(layout.index.groups),
        grad_picks(layout.grad.picks),
        index_picks(layout.index.picks) {}

  void bind(char* const* operands) {
    for (const DeviceWalk* walk :
         {&dx_groups, &grad_groups, &index_groups, &grad_picks, &index_picks}) {
      walk->require_fit();
    }
    dx = operands[0];
    grad = operands[1];
    indices.data = operands[2];
    indices.bad = reinterpret_cast<int*>(operands[kBadFlagOperand]);
  }

  struct Group {
    int64_t grad;
    int64_t index;
  };

  __device__ __forceinline__ Group group(uint64_t number) const {
    return {grad_groups.offset_of(number), index_groups.offset_of(number)};
  }

  // Loads the picks first + j * spacing before `end`. A pick that adds nothing has a negative slot.
  template <class Sum, int N>
  __device__ __forceinline__ void load(Group group, uint64_t first, uint32_t spacing, uint64_t end,
                                       int64_t (&slot)[N], Sum (&term)[N]) const {
    bool wanted[N];
    const uint32_t left = first < end ? min(end - first, uint64_t{UINT32_MAX}) : 0;
#pragma unroll
    for (int j = 0; j < N; ++j) wanted[j] = j * spacing < left;
    int64_t offset[N];
    locate(index_picks, index_step, group.index, first, spacing, offset);
    indices.load(offset, wanted, slot);
    locate(grad_picks, grad_step, group.grad, first, spacing, offset);
    load_terms(offset, wanted, term);
    indices.resolve(wanted, slot);
  }

  // The same for picks through several groups that follow each other. So do their slots.
  template <class Sum, int N>
  __device__ __forceinline__ void load_rows(Group group, const Divider<uint32_t>& row_picks,
                                            uint32_t first, uint32_t spacing, uint32_t end,
                                            int64_t (&slot)[N], Sum (&term)[N]) const {
    bool wanted[N];
    uint32_t row[N];
    int64_t index_offset[N];
    int64_t grad_offset[N];
#pragma unroll
    for (int j = 0; j < N; ++j) {
      row[j] = first + j * spacing;
      wanted[j] = row[j] < end;
      const uint32_t pick = row_picks.split(row[j]);
      index_offset[j] = group.index + row[j] * index_groups.steps[0].stride + pick * index_step;
      grad_offset[j] = group.grad + row[j] * grad_groups.steps[0].stride + pick * grad_step;
    }
    indices.load(index_offset, wanted, slot);
    load_terms(grad_offset, wanted, term);
    indices.resolve(wanted, slot);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      const int own = slot[j];
      slot[j] = own < 0 ? -1 : own + static_cast<int>(row[j] * indices.rule.extent);
    }
  }

  template <class Sum, int N>
  __device__ __forceinline__ void load_terms(const int64_t (&offset)[N], const bool (&wanted)[N],
                                             Sum (&term)[N]) const {
    if (sizeof(Sum) == 8 && dtype.size == 8) {
#pragma unroll
      for (int j = 0; j < N; ++j) term[j] = load_number_if<double>(wanted[j], grad + offset[j]);
    } else if (dtype.size > 2) {
#pragma unroll
      for (int j = 0; j < N; ++j) term[j] = load_number_if<float>(wanted[j], grad + offset[j]);
    } else {
      uint16_t bits[N];
#pragma unroll
      for (int j = 0; j < N; ++j) bits[j] = load_number_if<uint16_t>(wanted[j], grad + offset[j]);
#pragma unroll
      for (int j = 0; j < N; ++j) {
        term[j] = dtype.kind == Kind::bfloat ? float{bit_cast<BFloat16>(bits[j])}
                                             : float{bit_cast<Half>(bits[j])};
      }
    }
  }

  // Asks the L2 cache for the lines that hold a pick.
  __device__ __forceinline__ void prefetch(Group group, uint64_t pick, uint64_t end) const {
    if (!evenly_spaced || pick >= end) return;
    prefetch_to_l2(indices.data + group.index + pick * index_step);
    prefetch_to_l2(grad + group.grad + pick * grad_step);
  }

  template <class Sum>
  __device__ __forceinline__ void store(int64_t offset, Sum sum) const {
    if (dtype.size == 4) {
      *reinterpret_cast<float*>(dx + offset) = sum;
    } else if (sizeof(Sum) == 8 && dtype.size == 8) {
      *reinterpret_cast<double*>(dx + offset) = sum;
    } else {
      *reinterpret_cast<uint16_t*>(dx + offset) =
          dtype.kind == Kind::bfloat ? BFloat16(sum).bits : Half(sum).bits;
    }
  }

 private:
  template <int N>
  __device__ __forceinline__ void locate(const DeviceWalk& walk, int64_t step, int64_t base,
                                         uint64_t first, uint32_t spacing,
                                         int64_t (&offset)[N]) const {
    if (evenly_spaced) {
      offset[0] = base + first * step;
#pragma unroll
      for (int j = 1; j < N; ++j) offset[j] = offset[j - 1] + spacing * step;
    } else {
#pragma unroll
      for (int j = 0; j < N; ++j) offset[j] = base + locate_one(walk, first + j * spacing);
    }
  }

  static __device__ __noinline__ int64_t locate_one(const DeviceWalk& walk, uint64_t position) {
    return walk.offset_of(position);
  }
};

// Rounds a run of sums, and writes it in vectors. It is misaligned by as many cells as `out` is.
template <class T>
__device__ __forceinline__ void write_sums(T* out, const Computed<T>* sums, uint32_t count) {
  constexpr int V = kUnitsPerVector<T>;
  for_run(
      out, count, [&](uint32_t k) { out[k] = number_cast<T>(sums[k]); },
      [&](uint32_t k) {
        const auto pack = *reinterpret_cast<const Pack<Computed<T>, V>*>(sums + k);
        *reinterpret_cast<Pack<T, V>*>(out + k) = rounded_pack<V, T>(pack.cells);
      },
      blockDim.x);
}

// Gives each lane the sum of its own term and those of its `later` peers, in a fixed tree.
template <class Sum>
__device__ __forceinline__ Sum sum_with_peers(uint32_t later, Sum term) {
#pragma unroll
  for (int stretch = 1; stretch < kWarpThreads; stretch *= 2) {
    // A term now stands for `stretch` peers, and `later` begins with the peer after those.
    const Sum more = __shfl_sync(kWholeWarp, term, (__ffs(later) - 1) & (kWarpThreads - 1));
    if (later != 0) term += more;
#pragma unroll
    for (int k = 0; k < stretch; ++k) later &= later - 1;
    if (!__any_sync(kWholeWarp, later != 0)) break;
  }
  return term;
}

// Of the lanes that share a slot, the first takes all their terms, and the others' slots become -1.
template <class Sum>
__device__ __forceinline__ void merge_peers(int& slot, Sum& term) {
  const uint32_t lane = threadIdx.x % kWarpThreads;
  const uint32_t same = __match_any_sync(kWholeWarp, slot);
  term = sum_with_peers(slot < 0 ? 0 : same & ~1u << lane, term);
  if ((same & ((1u << lane) - 1)) != 0) slot = -1;
}

// Gives no launcher for a layout that it cannot do, or that another does better.
KernelPointer plan_block_scatter(const IndexSampleGradLayout& layout);

// For groups whose slots do not fit shared memory.
KernelPointer plan_long_scatter(const IndexSampleGradLayout& layout);

}  // namespace pyops::cuda

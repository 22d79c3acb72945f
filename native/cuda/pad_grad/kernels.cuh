#pragma once

// What the tuned kernels of pad's gradient have in common. They take a dense dx, count elements
// in 32 bits, and sum in the type that the dtype computes in.

#include "core/divider.h"
#include "cuda/pad_grad/plan.h"
#include "cuda/pad_grad/tuning.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/units.cuh"

namespace pyops::cuda {

// These give no launcher for a layout that they cannot do. The first two need dx aligned to 16
// bytes.
KernelPointer plan_pad_grad_rows(const PadGradLayout& layout);
KernelPointer plan_pad_grad_lines(const PadGradLayout& layout);
KernelPointer plan_pad_grad_staged(const PadGradLayout& layout);
KernelPointer plan_pad_grad_blocks(const PadGradLayout& layout);
KernelPointer plan_pad_grad_batch(const PadGradLayout& layout);
KernelPointer plan_pad_grad_sums(const PadGradLayout& layout);

// Whether its first or its last index has too many sources for a thread that has others too.
inline bool has_wide_edges(const Axis& axis) {
  return axis.mode == Mode::edge && axis.extent > 1 &&
         std::max(axis.before, axis.after) >= kLeastSummedEdgePad;
}

// Whether the rows kernel has a block sum each end of a row, in double precision.
inline bool has_long_ends(const Axis& row) {
  return row.mode == Mode::edge && row.extent > 1 &&
         std::max(row.before, row.after) > kMostTermsPerThread;
}

// Launches one kernel, whose arguments lack only dx and grad.
template <class Args>
KernelPointer pad_grad_launcher(const KernelName& name, void (*kernel)(Args), Grid grid,
                                const Args& planned) {
  return named_kernel(name, [=](char* const* operands, const Context& context) {
    Args args = planned;
    args.dx = operands[0];
    args.grad = operands[1];
    launch(kernel, grid, context.stream, args);
  });
}

// The axes outside a row.
struct OuterAxes {
  static constexpr int kMost = 4;

  struct Step {
    Divider<uint32_t> extent;
    FoldedAxis<uint32_t> folded;
    uint32_t stride;
  };

  int rank;
  Step steps[kMost];  // innermost first

  OuterAxes() = default;

  OuterAxes(const PadGradLayout& layout, int count) : rank(count), steps{} {
    for (int k = 0; k < count; ++k) {
      const Axis& axis = layout.axes[count - 1 - k];
      steps[k] = {Divider<uint32_t>(axis.extent), FoldedAxis<uint32_t>(axis),
                  static_cast<uint32_t>(axis.out_stride / layout.dtype.size)};
    }
  }

  // Finds the offsets of some rows' own source rows, and clears `plain` where they have more.
  template <int N>
  __device__ __forceinline__ void locate(uint32_t (&row)[N], uint32_t (&offset)[N],
                                         bool (&plain)[N]) const {
#pragma unroll
    for (int j = 0; j < N; ++j) offset[j] = 0;
#pragma unroll
    for (int k = 0; k < kMost; ++k) {
      if (k >= rank) continue;
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const uint32_t index = steps[k].extent.split(row[j]);
        offset[j] += (steps[k].folded.before + index) * steps[k].stride;
        plain[j] &= steps[k].folded.is_plain(index);
      }
    }
  }

  // Calls add(offset) for each source of a row.
  template <int K = 0, class Add>
  __device__ __forceinline__ void for_sources(uint32_t row, Add add, uint32_t offset = 0) const {
    if constexpr (K == kMost) {
      add(offset);
    } else {
      Readers<uint32_t> sources{0, 1, 2, 1};
      if (K < rank) sources = steps[K].folded.readers(steps[K].extent.split(row));
#pragma unroll 1
      for (; sources.valid(); sources.next()) {
        for_sources<K + 1>(row, add, offset + sources.position * steps[K].stride);
      }
    }
  }
};

}  // namespace pyops::cuda

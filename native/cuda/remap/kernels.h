#pragma once

// What the remap kernels have in common. Each takes a layout in units (see in_units), whose item is
// 1, 2, 4, 8 or 16 bytes, and pointers aligned to it.

#include <cstdint>
#include <memory>

#include "core/kernel.h"
#include "core/remap_layout.h"

namespace pyops::cuda {

constexpr int kVectorBytes = 16;

// The fill value, as a run of units that repeats along the result.
struct Fill {
  static constexpr int kInlineBytes = 64;

  alignas(kVectorBytes) char bytes[kInlineBytes];  // one unit is repeated to a whole vector
  int64_t units;
  const char* on_device;  // holds the run instead, if it is longer than `bytes`
};

class RemapKernel {
 public:
  virtual ~RemapKernel() = default;

  // The pointers are those of the layout's cells with all indices 0.
  virtual void launch(const char* in, const Fill& fill, char* out, void* stream) const = 0;

  virtual const KernelName& name() const = 0;
};

using RemapKernelPointer = std::unique_ptr<const RemapKernel>;

// A kernel that works in rows, and how many units per vector it has to move one at a time.
struct RowsKernel {
  RemapKernelPointer kernel;
  double edge_units = kVectorBytes;
};

// These three need a dense result and a fill of one unit. They give no kernel for a layout that
// they cannot do.
RowsKernel plan_runs(const RemapLayout& layout);
RowsKernel plan_shuffles(const RemapLayout& layout);
RemapKernelPointer plan_staged(const RemapLayout& layout);

// Does any layout and fill.
RemapKernelPointer plan_gather(const RemapLayout& layout);

}  // namespace pyops::cuda

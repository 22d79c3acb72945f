#pragma once

// Checks the arguments of crop, resize and their gradients, and makes the layout that their kernels
// take.

#include "common/crop/layout.h"
#include "ops/typed_plan.h"

namespace pyops {

// What resize's windows have that crop's lack. Their start may be null, or hold any real numbers.
struct RealWindows {
  const pyops_layout* extent;
  bool has_batch;
};

struct CropArguments {
  CropLayout layout;

  std::vector<Slot> slots;  // by CropLayout::Operand
  std::optional<ArrayLayout> checked_samples;

  // The source is x or dx, and the windows are out or grad.
  CropArguments(const pyops_layout* source, const pyops_layout* start, const pyops_layout* windows,
                const pyops_crop_options* options, bool gradient,
                const RealWindows* reals = nullptr);

  const char* name(int operand) const;

  // Readies the layout for a kernel. The result is not empty. Cells that are `only_moved` become
  // words. Complex ones become pairs of reals, unless the kernel `takes_complex` ones.
  void simplify(bool only_moved, bool takes_complex = false);

  // The kernel may be null.
  PlanPointer plan(const char* operator_name, KernelPointer kernel);
};

}  // namespace pyops

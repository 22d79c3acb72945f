#pragma once

// The kernels that pick by an index or put back by one, for the operators that share them.

#include "common/index_sample/layout.h"
#include "ops/typed_plan.h"

namespace pyops {

struct IndexOptions {
  int axis;
  IndexRule rule;
  bool deterministic;
};

Operand index_operand(const pyops_layout* given);

// `slots` is x or dx, and `picked` the result or its gradient.
IndexOptions checked_index_options(const pyops_index_options* given, const Operand& slots,
                                   const Operand& index, const Operand& picked);

// Whether there are indices to check, though no cell is picked or none is added to. As in NumPy,
// clipping and wrapping to an empty axis fail only if they have to pick.
bool checks_unused(const IndexOptions& options, const ArrayLayout& result, const ArrayLayout& index,
                   const ArrayLayout& picked);

// The kernels are fastest where a row's slots and its picks both lie together. If either do, the
// other operands follow them.
Arrangement index_arrangement(const IndexOptions& options, const Operand& slots,
                              const Operand& index);

// These turn a bad index into an error. With `only_checks`, see checks_unused.

// The operands are out, x, index and perhaps the fill value.
KernelPointer gathering_kernel(const std::vector<ArrayLayout>& layouts, const IndexOptions& options,
                               bool only_checks = false);

// The operands are the slots, the terms, and the index or the lengths of the `segments`.
KernelPointer scattering_kernel(const std::vector<ArrayLayout>& layouts,
                                const IndexOptions& options, bool only_checks,
                                Reduction reduction = {}, std::optional<Lengths> segments = {});

}  // namespace pyops

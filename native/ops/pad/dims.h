#pragma once

// Checks a C caller's pyops_dim_info records.

#include <vector>

#include "core/array_layout.h"
#include "core/remap_layout.h"
#include "pyops.h"

namespace pyops {

void require_dims(const pyops_dim_info* dims, int32_t rank, int64_t element_size);

// Checks axis k, and returns its length in the result.
int64_t checked_length(const pyops_dim_info& dim, int k, int32_t last_mode);

// Checks the records, and writes their axes with crops and reversals applied.
struct CheckedAxes {
  int64_t in_offset = 0;
  Span in_span;
  Span out_span;

  CheckedAxes(const pyops_dim_info* dims, int32_t rank, int64_t in_size, int64_t out_size,
              int32_t last_mode, Axis* axes);
};

struct CheckedRemap {
  // In the caller's order, with crops and reversals applied. A computed mode shows as constant.
  RemapLayout layout;
  Span in_span;
  Span out_span;

  CheckedRemap(const pyops_dim_info* dims, int32_t rank, int64_t element_size,
               int32_t last_mode = PYOPS_MODE_WRAP);
};

// The same records for an operator that has a dtype, whose arrays may be converted first.
struct TypedDims {
  std::vector<pyops_dim_info> dims;
  int32_t last_mode;
  ArrayLayout in;
  ArrayLayout out;

  TypedDims(const pyops_dim_info* dims, int32_t rank, int32_t dtype, int32_t last_mode);

  // With the strides of other copies of the two arrays.
  RemapLayout remap(const ArrayLayout& in_copy, const ArrayLayout& out_copy) const;
};

}  // namespace pyops

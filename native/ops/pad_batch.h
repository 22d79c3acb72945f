#pragma once

#include "ops/record.h"

namespace pyops {

// A batch as a host language describes it: by tables, and without widths, which follow from the
// result's shape.
struct BatchRequest {
  struct PaddedAxis {
    int64_t axis;    // counted without the batch axis
    int64_t halves;  // how many halves of the added cells go before: 0, 1 or 2
    int64_t mode;
  };

  const pyops_layout* out;
  const pyops_layout* mask;     // the batch axis and the padded ones, in their order; or null
  const pyops_layout* lengths;  // a column for each entry of `axes`; or null
  Record::Table<PaddedAxis> axes;
  Record::Table<int64_t> dtypes;  // one for all, or one for each array
  Record::Table<int64_t> shapes;
  Record::Table<int64_t> strides;
  int64_t stride_unit;  // in bytes
  pyops_pad_options options;
};

// The plan takes the results that are wanted, the arrays, and perhaps the constant.
PlanPointer plan_batch(const BatchRequest& request);

}  // namespace pyops

#pragma once

#include <array>
#include <vector>

#include "core/array_layout.h"

namespace pyops {

// An elementwise operation: every operand is visited in the order of the result's memory.
struct ElementwiseLayout {
  static constexpr int kMaxOperands = 4;

  struct Operand {
    Walk walk;  // merges its own axes, however the others lie
    int size;
    bool by_value;
  };

  struct SharedAxis {
    int64_t extent;
    std::array<int64_t, kMaxOperands> strides;
  };

  std::vector<Operand> operands;  // the result first
  std::vector<SharedAxis> axes;   // merged where all operands allow; innermost first, at least one
  int64_t count;

  // The inputs broadcast to the result.
  explicit ElementwiseLayout(const std::vector<ArrayLayout>& arrays);
};

}  // namespace pyops

#pragma once

#include <optional>

#include "core/pad_grad_layout.h"
#include "cpu/pad_grad/blocks.h"
#include "cpu/runtime/isa.h"

namespace pyops::cpu {

class PadGrad {
 public:
  explicit PadGrad(const PadGradLayout& layout);

  void run(char* dx, const char* grad) const;

 private:
  PadGradLayout layout_;
  std::optional<PadGradBlocks> blocks_;
};

// Writes cells [begin, end) of dx.
PYOPS_DECLARE_KERNEL(void pad_grad_cells(const PadGradLayout& layout, char* dx, const char* grad,
                                         int64_t begin, int64_t end))

}  // namespace pyops::cpu

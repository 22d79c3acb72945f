#pragma once

#include <optional>

#include "core/unpad_layout.h"
#include "cpu/isa.h"
#include "cpu/unpad_blocks.h"

namespace pyops::cpu {

class Unpad {
 public:
  explicit Unpad(const UnpadLayout& layout);

  void run(char* dx, const char* grad) const;

 private:
  UnpadLayout layout_;
  std::optional<UnpadBlocks> blocks_;
};

// Writes cells [begin, end) of dx.
PYOPS_DECLARE_KERNEL(void unpad_cells(const UnpadLayout& layout, char* dx, const char* grad,
                                      int64_t begin, int64_t end))

}  // namespace pyops::cpu

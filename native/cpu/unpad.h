#pragma once

#include <optional>
#include <vector>

#include "core/unpad_layout.h"
#include "cpu/isa.h"

namespace pyops::cpu {

// A dense dx as lines: the innermost padded axis, with the cells inside it. The gradient's lines
// are dense too.
struct UnpadLines {
  DType dtype;
  std::vector<FoldedAxis<int64_t>> outer;  // there is at least one
  std::vector<int64_t> strides;            // theirs, in the gradient
  std::vector<int32_t> targets;            // for each element of a padded line, the one it adds to
  int64_t width;
};

class Unpad {
 public:
  explicit Unpad(const UnpadLayout& layout);

  void run(char* dx, const char* grad) const;

 private:
  UnpadLayout layout_;
  std::optional<UnpadLines> lines_;
};

// Writes cells [begin, end) of dx.
PYOPS_DECLARE_KERNEL(void unpad_cells(const UnpadLayout& layout, char* dx, const char* grad,
                                      int64_t begin, int64_t end))

// Writes lines [begin, end) of dx. The buffer holds a padded line and a line of dx.
PYOPS_DECLARE_KERNEL(void unpad_lines(const UnpadLines& lines, char* dx, const char* grad,
                                      double* buffer, int64_t begin, int64_t end))

}  // namespace pyops::cpu

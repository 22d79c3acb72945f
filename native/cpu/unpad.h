#pragma once

#include "core/unpad_layout.h"
#include "cpu/isa.h"
#include "cpu/pool.h"

namespace pyops::cpu {

// Writes cells [begin, end) of dx.
PYOPS_DECLARE_KERNEL(void unpad_cells(const UnpadLayout& layout, char* dx, const char* grad,
                                      int64_t begin, int64_t end))

inline void unpad(const UnpadLayout& layout, char* dx, const char* grad) {
  const auto kernel = PYOPS_ACTIVE_KERNEL(unpad_cells);
  int64_t bytes = layout.dtype.size;
  for (const Axis& axis : layout.axes) bytes *= axis.length();
  parallel_for(layout.count(), bytes, [&](int64_t begin, int64_t end) {
    kernel(layout, dx + layout.dx_offset, grad + layout.grad_offset, begin, end);
  });
}

}  // namespace pyops::cpu

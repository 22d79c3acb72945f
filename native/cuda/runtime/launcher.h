#pragma once

#include <cstdint>

#include "core/context.h"

namespace pyops::cuda {

// An operator's kernels with their arguments prepared. Making one calls nothing in CUDA.
class Launcher {
 public:
  virtual ~Launcher() = default;
  virtual void run(char* const* operands, const Context& context) const = 0;
  virtual int64_t scratch_size() const { return 0; }
};

}  // namespace pyops::cuda

#pragma once

#include <memory>

#include "core/context.h"
#include "cpu/remap/remap.h"
#include "cuda/remap/remap.h"
#include "cuda/runtime/devices.h"

namespace pyops {

// A remap with a non-empty result, planned for both back ends.
class Move {
 public:
  explicit Move(const RemapLayout& layout) : Move(simplify(layout), 0) {}

  // `fill` is one element in host memory, or null for zeros.
  void run(const char* in, const char* fill, char* out, const Context& context) const {
    if (context.on_cpu()) {
      cpu_.run(in, fill, out);
    } else if constexpr (cuda::kBuilt) {
      cuda::run_remap(*cuda_, in, fill, out, context);
    }
  }

 private:
  Move(const RemapLayout& simplified, int) : cpu_(simplified) {
    if constexpr (cuda::kBuilt) cuda_ = cuda::plan_remap(simplified);
  }

  cpu::Remap cpu_;
  std::shared_ptr<const cuda::Remap> cuda_;
};

}  // namespace pyops

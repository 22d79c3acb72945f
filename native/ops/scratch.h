#pragma once

#include <memory>
#include <optional>

#include "core/kernel.h"
#include "cuda/runtime/temporary.h"

namespace pyops {

// A context with the scratch memory that a kernel needs: the caller's, or else new memory that
// lasts as long as this does.
class Scratch {
 public:
  Scratch(const Kernel& kernel, const Context& given) : context_(given) {
    const int64_t bytes = given.scratch ? 0 : kernel.scratch_size(given.on_cpu());
    if (bytes == 0) return;
    if (given.on_cpu()) {
      on_host_.reset(new char[bytes]);
      context_.scratch = on_host_.get();
    } else if constexpr (cuda::kBuilt) {
      context_.scratch = on_device_.emplace(bytes, given).data();
    }
  }

  const Context& context() const { return context_; }

 private:
  Context context_;
  std::unique_ptr<char[]> on_host_;
  std::optional<cuda::TemporaryMemory> on_device_;
};

}  // namespace pyops

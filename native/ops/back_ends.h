#pragma once

#include <atomic>

#include "core/kernel.h"
#include "cuda/runtime/devices.h"

namespace pyops {

// Tests set this, so that a GPU's planners run on any machine.
inline std::atomic<bool> plans_both_back_ends{false};

// Calls make(on_cpu) when a back end is first used, so that a plan pays only for the one that it
// runs on. Threads that race make a kernel each and keep one, so no lock is held across a fork.
template <class Make>
class OnDemand final : public Kernel {
 public:
  explicit OnDemand(Make make) : make_(std::move(make)) {
    if (!plans_both_back_ends) return;
    kernel_for(true);
    if (cuda::kBuilt) kernel_for(false);
  }
  ~OnDemand() override {
    for (const auto& kernel : made_) delete kernel.load();
  }

  void run(char* const* operands, const Context& context) const override {
    kernel_for(context.on_cpu()).run(operands, context);
  }

  int64_t scratch_size(bool on_cpu) const override {
    return on_cpu || cuda::kBuilt ? kernel_for(on_cpu).scratch_size(on_cpu) : 0;
  }

 private:
  const Kernel& kernel_for(bool on_cpu) const {
    const Kernel* known = made_[on_cpu];
    if (known != nullptr) return *known;
    KernelPointer fresh = make_(on_cpu);
    return made_[on_cpu].compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
  }

  Make make_;
  mutable std::atomic<const Kernel*> made_[2] = {nullptr, nullptr};
};

// A kernel for both back ends, from for_cpu(layout) and for_cuda(layout). The latter has to be a
// generic lambda, which a build without CUDA then never instantiates.
template <class Layout, class ForCpu, class ForCuda>
KernelPointer on_both(Layout given, ForCpu for_cpu, ForCuda for_cuda) {
  auto make = [layout = std::move(given), for_cpu, for_cuda](bool on_cpu) -> KernelPointer {
    if constexpr (cuda::kBuilt) {
      if (!on_cpu) return for_cuda(layout);
    }
    static_cast<void>(on_cpu), static_cast<void>(for_cuda);
    return for_cpu(layout);
  };
  return std::make_unique<OnDemand<decltype(make)>>(std::move(make));
}

}  // namespace pyops

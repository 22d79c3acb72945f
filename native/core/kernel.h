#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "core/context.h"

namespace pyops {

enum class Device { cpu, cuda };

// Names one way of doing a family's work, as "family.way". Define it at namespace scope, and call
// `choose` where a planner chooses that way. Tests then know of any way that they do not reach.
struct KernelName {
  static inline const KernelName* first = nullptr;

  Device device;
  const char* text;
  const KernelName* next;
  mutable std::atomic<bool> was_chosen{false};

  KernelName(Device own_device, const char* own_text)
      : device(own_device), text(own_text), next(std::exchange(first, this)) {}

  void choose() const { was_chosen.store(true, std::memory_order_relaxed); }
};

// Work that is prepared for one layout. Making it calls nothing in CUDA, and it is then immutable.
// A back end's own kernels ignore `on_cpu`.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void run(char* const* operands, const Context& context) const = 0;

  virtual int64_t scratch_size(bool /*on_cpu*/) const { return 0; }
};

using KernelPointer = std::unique_ptr<const Kernel>;

// A kernel that calls body(operands, context).
template <class Body>
KernelPointer named_kernel(const KernelName& name, Body body, int64_t scratch_bytes = 0) {
  class Named final : public Kernel {
   public:
    Named(Body&& body, int64_t scratch_bytes)
        : body_(std::move(body)), scratch_bytes_(scratch_bytes) {}

    void run(char* const* operands, const Context& context) const override {
      body_(operands, context);
    }
    int64_t scratch_size(bool) const override { return scratch_bytes_; }

   private:
    Body body_;
    int64_t scratch_bytes_;
  };
  name.choose();
  return std::make_unique<Named>(std::move(body), scratch_bytes);
}

}  // namespace pyops

#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "core/context.h"

namespace pyops {

enum class Device { cpu, cuda };

// Names one way of doing a family's work, as "family.way". Define it at namespace scope: it adds
// itself to the list by which tests know that they reach every kernel.
struct KernelName {
  static inline const KernelName* first = nullptr;

  Device device;
  const char* text;
  const KernelName* next;

  KernelName(Device own_device, const char* own_text)
      : device(own_device), text(own_text), next(std::exchange(first, this)) {}
  KernelName(const KernelName&) = delete;
};

using KernelNames = std::vector<const KernelName*>;

// Work that is prepared for one layout. Making it calls nothing in CUDA, and it is then immutable.
// A back end's own kernels ignore `on_cpu`.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void run(char* const* operands, const Context& context) const = 0;

  virtual int64_t scratch_size(bool /*on_cpu*/) const { return 0; }

  // Adds what `run` uses if the pointers are aligned.
  virtual void add_names(bool on_cpu, KernelNames& names) const = 0;
};

using KernelPointer = std::unique_ptr<const Kernel>;

// A kernel that calls body(operands, context).
template <class Body>
KernelPointer named_kernel(const KernelName& name, Body body, int64_t scratch_bytes = 0) {
  class Named final : public Kernel {
   public:
    Named(const KernelName& name, Body&& body, int64_t scratch_bytes)
        : name_(name), body_(std::move(body)), scratch_bytes_(scratch_bytes) {}

    void run(char* const* operands, const Context& context) const override {
      body_(operands, context);
    }
    int64_t scratch_size(bool) const override { return scratch_bytes_; }
    void add_names(bool, KernelNames& names) const override { names.push_back(&name_); }

   private:
    const KernelName& name_;
    Body body_;
    int64_t scratch_bytes_;
  };
  return std::make_unique<Named>(name, std::move(body), scratch_bytes);
}

}  // namespace pyops

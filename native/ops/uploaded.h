#pragma once

#include <cstdint>

namespace pyops {

// While this lives, its thread knows which host bytes were copied to some device memory. A plan can
// then check their values without waiting for the stream.
class Uploaded {
 public:
  Uploaded(const char* on_device, const char* on_host, int64_t bytes)
      : on_device_(reinterpret_cast<uintptr_t>(on_device)), on_host_(on_host), bytes_(bytes) {
    current_ = this;
  }
  ~Uploaded() { current_ = nullptr; }
  Uploaded(const Uploaded&) = delete;

  // The host's copy of the byte at a device address, or null.
  static const char* on_host(const char* address) {
    if (current_ == nullptr) return nullptr;
    const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - current_->on_device_;
    return offset < current_->bytes_ ? current_->on_host_ + offset : nullptr;
  }

 private:
  static inline thread_local const Uploaded* current_ = nullptr;

  uintptr_t on_device_;
  const char* on_host_;
  uintptr_t bytes_;
};

}  // namespace pyops

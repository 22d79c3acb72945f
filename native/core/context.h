#pragma once

#include <cstdint>

namespace pyops {

// Where one call runs.
struct Context {
  int32_t device = -1;  // negative for the CPU
  void* stream = nullptr;
  void* scratch = nullptr;
  // A wild pointer ends CUDA for the whole process, so pointers from C callers are looked up.
  bool verify_pointers = false;

  bool on_cpu() const { return device < 0; }
};

}  // namespace pyops

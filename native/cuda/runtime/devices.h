#pragma once

// What the rest of the library may ask about devices, without seeing CUDA's headers.

#include <cstdint>

#include "core/status.h"

namespace pyops::cuda {

#ifdef PYOPS_HAS_CUDA
constexpr bool kBuilt = true;

// At least 1, or fails with the reason why CUDA cannot be used.
int device_count();
#else
constexpr bool kBuilt = false;

inline int device_count() {
  fail(Status::cuda, "this build of pyops has no CUDA code; install it again with nvcc on PATH ",
       "and PYOPS_CUDA=ON");
}
#endif

inline void require_device(int device) {
  const int count = device_count();
  if (device < 0 || device >= count) {
    fail(Status::value, "device is ", device, ", but CUDA devices go from 0 to ", count - 1);
  }
}

// Fails unless kernels on `device` can use the memory at `pointer`. Defined only if kBuilt.
void require_reachable(const void* pointer, int device, const char* name);

}  // namespace pyops::cuda

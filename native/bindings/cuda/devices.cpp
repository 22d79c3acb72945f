// What the Python layer asks about devices.

#include <cstdio>

#include "core/portable.h"
#include "cuda/runtime/runtime.h"

using namespace pyops;
using namespace pyops::cuda;

PYOPS_PRIVATE_API int32_t pyops_private_cuda_current_device(int32_t* device) {
  return guard([&] { *device = current_device(); });
}

PYOPS_PRIVATE_API int32_t pyops_private_cuda_device_name(int32_t device, char* name, int64_t size) {
  return guard([&] {
    require_device(device);
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device), "query a device");
    std::snprintf(name, size, "%s (sm_%d%d)", properties.name, properties.major, properties.minor);
  });
}

// Stores -1 for memory that CUDA does not know.
PYOPS_PRIVATE_API int32_t pyops_private_cuda_device_of(const void* pointer, int32_t* device) {
  return guard([&] { *device = device_of(pointer); });
}

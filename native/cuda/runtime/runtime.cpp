// Devices, and CUDA's errors in words that say what to do.

#include "cuda/runtime/runtime.h"

#include <pthread.h>

#include <atomic>
#include <cstdio>

#include "core/portable.h"

namespace pyops::cuda {
namespace {

std::atomic<int> known_device_count{0};
std::atomic<bool> forked{false};
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { forked = known_device_count > 0; });

constexpr const char* kForkAdvice =
    "CUDA cannot be used in a process forked after it started; use the 'spawn' start method";

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

const char* advice_on(cudaError_t error) {
  switch (error) {
    case cudaErrorInitializationError: return kForkAdvice;
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
      return "This build is for " PYOPS_CUDA_BUILD "; install pyops again on this machine";
    case cudaErrorSystemDriverMismatch:
      return "The driver's library and its kernel module differ; restart the machine, or install "
             "the driver again";
    case cudaErrorStubLibrary:
    case cudaErrorCompatNotSupportedOnDevice:
      return "The libcuda.so that was loaded is not the driver's; take the toolkit's stubs and "
             "compat folders out of LD_LIBRARY_PATH";
    default: return "";
  }
}

int count_devices() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorInsufficientDriver) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0) {
      fail(Status::cuda, "no NVIDIA driver was found; install one, or give a container the GPUs");
    }
    fail(Status::cuda, "the NVIDIA driver supports CUDA ", version_text(driver),
         ", but pyops was built with CUDA ", version_text(CUDART_VERSION),
         "; update the driver, or install pyops again with an older toolkit");
  }
  if (error == cudaErrorNoDevice || (error == cudaSuccess && count == 0)) {
    fail(Status::cuda, "no CUDA device is visible; check CUDA_VISIBLE_DEVICES");
  }
  check(error, "count its devices");
  return count;
}

cudaPointerAttributes attributes_of(const void* pointer) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "look up a pointer");
  return attributes;
}

}  // namespace

void fail_with(cudaError_t error, const char* action) {
  cudaGetLastError();  // so that it is not reported again
  const std::string advice = advice_on(error);
  fail(error == cudaErrorMemoryAllocation ? Status::memory : Status::cuda, "CUDA failed to ",
       action, ": ", cudaGetErrorString(error), " (", cudaGetErrorName(error), ")",
       advice.empty() ? "" : ". ", advice);
}

bool in_forked_child() { return forked; }

int device_count() {
  if (forked) fail(Status::cuda, kForkAdvice);
  if (known_device_count == 0) known_device_count = count_devices();
  return known_device_count;
}

bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t error = cudaStreamIsCapturing(stream, &status);
  // The default stream cannot be used while a stream that waits for it is being captured.
  if (error == cudaErrorStreamCaptureImplicit) return cudaGetLastError(), true;
  check(error, "query a stream");
  return status != cudaStreamCaptureStatusNone;
}

void require_reachable(const void* pointer, int device, const char* name) {
  const cudaPointerAttributes attributes = attributes_of(pointer);
  if (attributes.type == cudaMemoryTypeDevice && attributes.device != device) {
    fail(Status::value, name, " is on CUDA device ", attributes.device, ", not ", device);
  }
  if (attributes.type != cudaMemoryTypeUnregistered) return;
  int reaches_host = 0;
  check(cudaDeviceGetAttribute(&reaches_host, cudaDevAttrPageableMemoryAccess, device),
        "query a device");
  if (!reaches_host) {
    fail(Status::value, name, " is host memory, which CUDA device ", device, " cannot reach");
  }
}

int64_t most_shared_bytes() {
  int device = 0;
  int bytes = 0;
  check(cudaGetDevice(&device), "find the current device");
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
        "query a device");
  return bytes;
}

void allow_most_shared_memory(const void* kernel) {
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             most_shared_bytes()),
        "give a kernel shared memory");
}

DeviceScope::DeviceScope(int device) {
  require_device(device);
  int current = 0;
  check(cudaGetDevice(&current), "find the current device");
  if (current == device) return;
  check(cudaSetDevice(device), "select a device");
  restore_ = current;
}

DeviceScope::~DeviceScope() {
  if (restore_ >= 0) cudaSetDevice(restore_);
}

}  // namespace pyops::cuda

using namespace pyops;
using namespace pyops::cuda;

PYOPS_PRIVATE_API int32_t pyops_private_cuda_current_device(int32_t* device) {
  return guard([&] {
    device_count();
    check(cudaGetDevice(device), "find the current device");
  });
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
  return guard([&] {
    device_count();
    const cudaPointerAttributes attributes = attributes_of(pointer);
    *device = attributes.type == cudaMemoryTypeUnregistered ? -1 : attributes.device;
  });
}

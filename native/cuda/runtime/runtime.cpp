// Devices, and CUDA's errors in words that say what to do.

#include "cuda/runtime/runtime.h"

#include <cuda.h>
#include <pthread.h>

#include <atomic>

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

// The runtime cannot do these without creating a context on its current device, which takes
// hundreds of MiB there. They are looked up so that the library loads where there is no driver.
struct Driver {
  decltype(&cuCtxGetCurrent) get_context;
  decltype(&cuCtxSetCurrent) set_context;
  decltype(&cuPointerGetAttributes) pointer_attributes;

  Driver() {
    find("cuCtxGetCurrent", get_context);
    find("cuCtxSetCurrent", set_context);
    find("cuPointerGetAttributes", pointer_attributes);
  }

  template <class Function>
  static void find(const char* name, Function& function) {
    void* address = nullptr;
#if CUDART_VERSION >= 12050
    check(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault),
          "find the driver");
#else
    check(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault), "find the driver");
#endif
    if (address == nullptr) fail(Status::cuda, "the NVIDIA driver lacks ", name, "; update it");
    function = reinterpret_cast<Function>(address);
  }
};

const Driver& driver() {
  device_count();
  static const Driver found;
  return found;
}

CUcontext current_context() {
  CUcontext context = nullptr;
  driver().get_context(&context);
  return context;
}

// A thread with no context is on device 0, whatever the runtime remembers of a DeviceScope.
int device_of_current(CUcontext context) {
  int device = 0;
  if (context != nullptr) check(cudaGetDevice(&device), "find the current device");
  return device;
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
  const DeviceScope scope(device);
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, pointer), "look up a pointer");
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

int current_device() { return device_of_current(current_context()); }

int device_of(const void* pointer) {
  unsigned type = 0;
  int device = -1;
  CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                  CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void* answers[] = {&type, &device};
  const CUresult result =
      driver().pointer_attributes(2, wanted, answers, reinterpret_cast<CUdeviceptr>(pointer));
  if (result != CUDA_SUCCESS)
    fail(Status::cuda, "CUDA failed to look up a pointer: error ", int{result});
  return type == 0 ? -1 : device;
}

DeviceScope::DeviceScope(int device) {
  require_device(device);
  const CUcontext context = current_context();
  const bool is_current = device_of_current(context) == device;
  if (is_current && context != nullptr) return;
  check(cudaSetDevice(device), "select a device");
  callers_context_ = context;
  restores_ = !is_current;
}

DeviceScope::~DeviceScope() {
  if (restores_) driver().set_context(static_cast<CUcontext>(callers_context_));
}

}  // namespace pyops::cuda

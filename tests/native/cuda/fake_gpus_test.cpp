// Runs the CUDA back end's host code against a fake runtime with three GPUs, so it needs none. The
// linker sends each cudaX that is defined here as __wrap_cudaX to it.

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdlib>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "check.h"
#include "cuda/runtime/memory.h"
#include "pyops.h"

namespace {

struct {
  cudaError_t count_error = cudaSuccess;
  int driver = 0;
  int current = -1;  // the device of the thread's context, if it has one
  bool has_context[3] = {};
  int target = 1;  // the arrays' device
  int launches = 0;
  int elsewhere = 0;  // calls made while another device than the arrays' was current
  int allocations = 0;
  int held = 0;
  cudaError_t launch_error = cudaSuccess;
  cudaError_t allocation_error = cudaSuccess;
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;  // of the call's stream
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
  int spoilers = 0;  // calls that would spoil another thread's capture
  std::vector<std::pair<void*, cudaHostFn_t>> graph_objects;
} fake;

constexpr int kWithoutPools = 2;

cudaError_t work() { return fake.elsewhere += fake.current != fake.target, cudaSuccess; }

cudaError_t unsafe_work() {
  return fake.spoilers += fake.capture_mode != cudaStreamCaptureModeRelaxed, work();
}

// The one byte with which the library waits for a device is not counted.
char fence;

cudaError_t fake_allocation(void** data, size_t bytes) {
  ++fake.allocations;
  if (fake.allocation_error != cudaSuccess) return fake.allocation_error;
  return *data = std::malloc(bytes), ++fake.held, unsafe_work();
}

cudaError_t fake_free(void* data) {
  if (data != &fence) std::free(data), --fake.held;
  return unsafe_work();
}

CUresult get_context(CUcontext* context) {
  return *context = reinterpret_cast<CUcontext>(intptr_t{fake.current} + 1), CUDA_SUCCESS;
}

CUresult set_context(CUcontext context) {
  return fake.current = reinterpret_cast<intptr_t>(context) - 1, CUDA_SUCCESS;
}

cudaError_t find_in_driver(const std::string& name, void** address) {
  *address = name == "cuCtxSetCurrent" ? reinterpret_cast<void*>(set_context)
                                       : reinterpret_cast<void*>(get_context);
  return cudaSuccess;
}

}  // namespace

extern "C" {
cudaError_t __wrap_cudaGetDeviceCount(int* count) { return *count = 3, fake.count_error; }
cudaError_t __wrap_cudaDriverGetVersion(int* version) {
  return *version = fake.driver, cudaSuccess;
}
cudaError_t __wrap_cudaGetDevice(int* device) { return *device = fake.current, cudaSuccess; }
cudaError_t __wrap_cudaSetDevice(int device) {
  return fake.has_context[fake.current = device] = true, cudaSuccess;
}
cudaError_t __wrap_cudaGetDriverEntryPoint(const char* name, void** at) {
  return find_in_driver(name, at);
}
cudaError_t __wrap_cudaGetDriverEntryPointByVersion(const char* name, void** at) {
  return find_in_driver(name, at);
}
cudaError_t __wrap_cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  return std::swap(*mode, fake.capture_mode), cudaSuccess;
}
cudaError_t __wrap_cudaUserObjectCreate(cudaUserObject_t*, void* object, cudaHostFn_t destroy) {
  return fake.graph_objects.emplace_back(object, destroy), work();
}
cudaError_t __wrap_cudaStreamGetCaptureInfo() { return work(); }
cudaError_t __wrap_cudaStreamGetCaptureInfo_v2() { return work(); }
cudaError_t __wrap_cudaGraphRetainUserObject() { return work(); }
cudaError_t __wrap_cudaDeviceSynchronize() { return ++fake.spoilers, work(); }
cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t) { return unsafe_work(); }
cudaError_t __wrap_cudaMemGetInfo(size_t*, size_t*) { return work(); }
cudaError_t __wrap_cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return work(); }
cudaError_t __wrap_cudaMemsetAsync(void*, int, size_t, cudaStream_t) { return work(); }
cudaError_t __wrap_cudaMemcpyAsync(void*, const void*, size_t, cudaMemcpyKind, cudaStream_t) {
  return work();
}
cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int device) {
  CHECK(device == fake.target);
  *value = which == cudaDevAttrMemoryPoolsSupported ? device != kWithoutPools : 64 << 10;
  return cudaSuccess;
}
cudaError_t __wrap_cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  CHECK(properties->location.id == fake.target && fake.target != kWithoutPools);
  return *pool = reinterpret_cast<cudaMemPool_t>(&fake), work();
}
cudaError_t __wrap_cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return work(); }
cudaError_t __wrap_cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  return *status = fake.capture, work();
}
cudaError_t __wrap_cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void*) {
  attributes->type = cudaMemoryTypeDevice;
  attributes->device = fake.target;
  return cudaSuccess;
}
cudaError_t __wrap_cudaMallocFromPoolAsync(void** data, size_t bytes, cudaMemPool_t, cudaStream_t) {
  return fake_allocation(data, bytes);
}
cudaError_t __wrap_cudaMalloc(void** data, size_t bytes) {
  return bytes == 1 ? (*data = &fence, unsafe_work()) : fake_allocation(data, bytes);
}
cudaError_t __wrap_cudaFree(void* data) { return fake_free(data); }
cudaError_t __wrap_cudaFreeAsync(void* data, cudaStream_t) {
  CHECK(fake.target != kWithoutPools);
  return fake_free(data);
}
cudaError_t __wrap_cudaLaunchKernel(const void*, dim3, dim3, void**, size_t, cudaStream_t) {
  return ++fake.launches, work(), fake.launch_error;
}
}

namespace {

using Call = std::function<pyops_status(const pyops_context*)>;

std::vector<Call> a_call_of_each_operator() {
  alignas(16) static double a[64], b[64], c[64], out[64];
  static const int64_t shape[] = {4, 4}, row[] = {1, 4};
  static const pyops_layout floats{PYOPS_FLOAT32, 2, shape, nullptr};
  static const pyops_layout doubles{PYOPS_FLOAT64, 2, shape, nullptr};
  static const pyops_layout sums{PYOPS_FLOAT32, 2, row, nullptr};
  static const pyops_layout mask{PYOPS_BOOL, 2, shape, nullptr};
  static const pyops_layout index{PYOPS_INT64, 2, shape, nullptr};
  static const pyops_dim_info edge{4, 4, 4, 1, 1, PYOPS_MODE_EDGE, 0, {}};
  static const pyops_dim_info mean{4, 4, 4, 1, 1, PYOPS_MODE_MEAN, 0, {}};
  static const pyops_dim_info zeros{4, 4, 4, 0, 0, PYOPS_MODE_CONSTANT, 0, {}};
  static const pyops_pad_options colours{sizeof colours, 0, &sums, c, nullptr, nullptr, nullptr};
  static const pyops_index_options raise{sizeof raise, 1, PYOPS_INDEX_RAISE, 0, 0, 0, 0};
  static const pyops_lrn_options window{sizeof window, 1, 3, 1, 0.1, 0.75, 1, 1, 0};
  static const void* const batch[] = {a};
  constexpr int32_t kF32 = PYOPS_FLOAT32;
  return {
      [](auto at) { return pyops_remap(&edge, 1, 4, a, nullptr, out, at); },
      [](auto at) { return pyops_pad(&mean, 1, kF32, nullptr, a, nullptr, out, at); },
      [](auto at) { return pyops_pad_grad(&edge, 1, kF32, a, out, at); },
      [](auto at) { return pyops_fill_halo(&edge, 1, kF32, nullptr, nullptr, out, at); },
      [](auto at) {
        return pyops_pad_batch(&zeros, 1, 1, kF32, 16, &colours, batch, nullptr, out, at);
      },
      [](auto at) { return pyops_where(&mask, &doubles, &doubles, &floats, a, b, c, out, at); },
      [](auto at) { return pyops_where_grad(&floats, &mask, &sums, nullptr, a, b, out, c, at); },
      [](auto at) { return pyops_abs(&floats, &floats, a, out, at); },
      [](auto at) { return pyops_abs_grad(&floats, &floats, &floats, a, b, out, at); },
      [](auto at) {
        return pyops_index_sample(&floats, &index, nullptr, &floats, &raise, a, b, c, out, at);
      },
      [](auto at) {
        return pyops_index_sample_grad(&floats, &index, &floats, &raise, a, b, out, at);
      },
      [](auto at) { return pyops_lrn(&floats, &floats, nullptr, &window, a, out, nullptr, at); },
      [](auto at) { return pyops_lrn_grad(&floats, &floats, &floats, &window, a, b, out, at); },
  };
}

void test_what_is_said_of_the_driver() {
  int32_t count = 7;
  const auto count_with = [&](cudaError_t error, int driver) {
    fake.count_error = error;
    fake.driver = driver;
    return pyops_cuda_device_count(&count);
  };
  constexpr pyops_status kCuda = PYOPS_ERROR_CUDA;
  CHECK_FAILS(count_with(cudaErrorInsufficientDriver, 0), kCuda, "install one");
  CHECK_FAILS(count_with(cudaErrorInsufficientDriver, 11040), kCuda, "supports CUDA 11.4");
  CHECK_FAILS(count_with(cudaErrorInsufficientDriver, 11040), kCuda, "update the driver");
  CHECK_FAILS(count_with(cudaErrorSystemDriverMismatch, 13000), kCuda, "restart the machine");
  CHECK_FAILS(count_with(cudaErrorCompatNotSupportedOnDevice, 13000), kCuda, "LD_LIBRARY_PATH");
  CHECK_FAILS(count_with(cudaErrorStubLibrary, 13000), kCuda, "LD_LIBRARY_PATH");
  CHECK_FAILS(count_with(cudaErrorNoDevice, 13000), kCuda, "CUDA_VISIBLE_DEVICES");
  CHECK(count == 0);
  CHECK(count_with(cudaSuccess, 13000) == PYOPS_OK && count == 3);
}

// The thread has a context on `current`, or none if that is -1.
void test_each_operator_on_another_device(int device, int current) {
  fake.target = device;
  fake.current = current;
  pyops_context context{sizeof context, device, nullptr, nullptr, 0};
  int allocating_calls = 0;
  for (const Call& call : a_call_of_each_operator()) {
    fake.launches = fake.allocations = 0;
    CHECK(call(&context) == PYOPS_OK && fake.launches > 0);

    if (fake.allocations > 0) {
      ++allocating_calls;
      fake.allocation_error = cudaErrorMemoryAllocation;
      CHECK_FAILS(call(&context), PYOPS_ERROR_MEMORY, "failed to allocate");
      fake.allocation_error = cudaSuccess;
    }
    fake.launch_error = cudaErrorNoKernelImageForDevice;
    CHECK_FAILS(call(&context), PYOPS_ERROR_CUDA, "install pyops again on this machine");
    fake.launch_error = cudaSuccess;
    CHECK(call(&context) == PYOPS_OK);
    CHECK(fake.current == current && fake.elsewhere == 0 && fake.held == 0 && fake.spoilers == 0);
  }
  CHECK(allocating_calls >= 4);
  CHECK(!fake.has_context[0]);
}

void test_arrays_of_another_device_are_refused() {
  fake.target = 1;
  const pyops_context context{sizeof context, 0, nullptr, nullptr, 0};
  for (const Call& call : a_call_of_each_operator()) {
    CHECK_FAILS(call(&context), PYOPS_ERROR_VALUE, "is on CUDA device 1, not 0");
  }
}

void test_plain_memory_lives_as_long_as_the_graph_that_uses_it() {
  fake.target = kWithoutPools;
  const pyops_context context{sizeof context, kWithoutPools, nullptr, nullptr, 0};
  fake.capture = cudaStreamCaptureStatusActive;
  fake.allocations = 0;
  for (const Call& call : a_call_of_each_operator()) call(&context);
  fake.capture = cudaStreamCaptureStatusNone;
  CHECK(fake.spoilers == 0);
  pyops::cuda::synchronize(kWithoutPools);
  CHECK(fake.held == fake.allocations && fake.held >= 2);
  for (const auto& [object, destroy] : std::exchange(fake.graph_objects, {})) destroy(object);
  const pyops::cuda::RelaxedCapture relaxed;
  pyops::cuda::synchronize(kWithoutPools);
  CHECK(fake.held == 0);
}

void test_retired_memory_is_freed_without_spoiling_a_capture(int device) {
  using namespace pyops::cuda;
  fake.target = device;
  fake.spoilers = 0;
  retire(create_buffer(kMaxRetiredBytes + 1, device, nullptr));
  CHECK(fake.held == 1);
  release(create_buffer(16, device, nullptr), nullptr);
  CHECK(fake.held == 0 && fake.spoilers == 0 && fake.elsewhere == 0);
}

}  // namespace

int main() {
  test_what_is_said_of_the_driver();
  for (const int device : {1, kWithoutPools}) {
    for (const int current : {-1, 0}) test_each_operator_on_another_device(device, current);
    test_retired_memory_is_freed_without_spoiling_a_capture(device);
  }
  test_plain_memory_lives_as_long_as_the_graph_that_uses_it();
  test_arrays_of_another_device_are_refused();
  return failures != 0;
}

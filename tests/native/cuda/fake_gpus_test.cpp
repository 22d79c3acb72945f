// Runs the CUDA back end's host code against a fake runtime with two GPUs, so it needs none. The
// linker sends each cudaX that is defined here as __wrap_cudaX to it.

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <functional>
#include <vector>

#include "check.h"
#include "pyops.h"

namespace {

struct {
  cudaError_t count_error = cudaSuccess;
  int driver = 0;
  int current = 0;
  int launches = 0;
  int elsewhere = 0;  // calls made while another device than the arrays' was current
  int allocations = 0;
  int held = 0;
  cudaError_t launch_error = cudaSuccess;
  cudaError_t allocation_error = cudaSuccess;
} fake;

constexpr int kDevice = 1;

cudaError_t work() { return fake.elsewhere += fake.current != kDevice, cudaSuccess; }

}  // namespace

extern "C" {
cudaError_t __wrap_cudaGetDeviceCount(int* count) { return *count = 2, fake.count_error; }
cudaError_t __wrap_cudaDriverGetVersion(int* version) {
  return *version = fake.driver, cudaSuccess;
}
cudaError_t __wrap_cudaGetDevice(int* device) { return *device = fake.current, cudaSuccess; }
cudaError_t __wrap_cudaSetDevice(int device) { return fake.current = device, cudaSuccess; }
cudaError_t __wrap_cudaDeviceSynchronize() { return work(); }
cudaError_t __wrap_cudaStreamSynchronize(cudaStream_t) { return work(); }
cudaError_t __wrap_cudaMemGetInfo(size_t*, size_t*) { return work(); }
cudaError_t __wrap_cudaMemPoolTrimTo(cudaMemPool_t, size_t) { return work(); }
cudaError_t __wrap_cudaMemsetAsync(void*, int, size_t, cudaStream_t) { return work(); }
cudaError_t __wrap_cudaMemcpyAsync(void*, const void*, size_t, cudaMemcpyKind, cudaStream_t) {
  return work();
}
cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int device) {
  CHECK(device == kDevice);
  return *value = 64 << 10, cudaSuccess;
}
cudaError_t __wrap_cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  CHECK(properties->location.id == kDevice);
  return *pool = reinterpret_cast<cudaMemPool_t>(&fake), work();
}
cudaError_t __wrap_cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return work(); }
cudaError_t __wrap_cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus*) { return work(); }
cudaError_t __wrap_cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void*) {
  attributes->type = cudaMemoryTypeDevice;
  attributes->device = kDevice;
  return cudaSuccess;
}
cudaError_t __wrap_cudaMallocFromPoolAsync(void** data, size_t bytes, cudaMemPool_t, cudaStream_t) {
  ++fake.allocations;
  if (fake.allocation_error != cudaSuccess) return fake.allocation_error;
  return *data = std::malloc(bytes), ++fake.held, work();
}
cudaError_t __wrap_cudaFreeAsync(void* data, cudaStream_t) {
  return std::free(data), --fake.held, work();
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
      [](auto at) { return pyops_where(&mask, &floats, &doubles, &floats, a, b, c, out, at); },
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
  CHECK(count_with(cudaSuccess, 13000) == PYOPS_OK && count == 2);
}

void test_each_operator_on_another_device() {
  pyops_context context{sizeof context, kDevice, nullptr, nullptr, 0};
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
    CHECK(fake.current == 0 && fake.elsewhere == 0 && fake.held == 0);

    context.device = 0;
    CHECK_FAILS(call(&context), PYOPS_ERROR_VALUE, "is on CUDA device 1, not 0");
    context.device = kDevice;
  }
  CHECK(allocating_calls >= 4);
}

}  // namespace

int main() {
  test_what_is_said_of_the_driver();
  test_each_operator_on_another_device();
  return failures != 0;
}

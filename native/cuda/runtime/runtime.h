#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "core/arithmetic.h"
#include "cuda/runtime/devices.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {

[[noreturn]] void fail_with(cudaError_t error, const char* action);

// `action` completes "CUDA failed to ...".
inline void check(cudaError_t error, const char* action) {
  if (error != cudaSuccess) fail_with(error, action);
}

// Whether this process is the fork of one that had used CUDA. No CUDA call is safe there.
bool in_forked_child();

bool is_capturing(cudaStream_t stream);

// Lets this thread allocate, free and wait without spoiling the capture of some other stream.
class RelaxedCapture {
 public:
  RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~RelaxedCapture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

// Neither of these creates a context. The second gives -1 for memory that CUDA does not know.
int current_device();
int device_of(const void* pointer);

// Makes a device current, and restores the caller's context, or its lack of one.
class DeviceScope {
 public:
  explicit DeviceScope(int device);
  ~DeviceScope();
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

 private:
  void* callers_context_ = nullptr;
  bool restores_ = false;
};

// The most shared memory that a block may have on the current device.
int64_t most_shared_bytes();

// A kernel has to be given leave to use more than kSharedBytes.
void allow_most_shared_memory(const void* kernel);

struct Grid {
  int64_t blocks;
  int threads;
  int64_t shared_bytes = 0;
};

// A thread for each of so many items.
inline Grid one_each(int64_t count) { return {divide_up(count, kBlockThreads), kBlockThreads}; }

// Every kernel takes one struct, by value, and a one-dimensional grid.
template <class Args>
void launch(void (*kernel)(Args), Grid grid, void* stream, const Args& args) {
  if (grid.blocks > INT32_MAX) {
    fail(Status::unsupported, "the result needs ", grid.blocks, " blocks, more than a grid holds");
  }
  if (grid.shared_bytes > kSharedBytes) allow_most_shared_memory(reinterpret_cast<void*>(kernel));
  void* pointers[] = {const_cast<Args*>(&args)};
  check(
      cudaLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(grid.blocks), dim3(grid.threads),
                       pointers, grid.shared_bytes, static_cast<cudaStream_t>(stream)),
      "launch a kernel");
}

}  // namespace pyops::cuda

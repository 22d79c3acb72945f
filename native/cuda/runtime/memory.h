#pragma once

#include <atomic>
#include <cstdint>

#include "cuda/runtime/runtime.h"

namespace pyops::cuda {

// The memory of a DeviceArray, which DLPack consumers may own a share of.
struct Buffer {
  void* data;
  int64_t bytes;
  int device;
  std::atomic<int> owners{1};
  Buffer* next_retired = nullptr;
};

Buffer* create_buffer(int64_t bytes, int device, cudaStream_t stream);

// Gives up the one share in a buffer that no stream but this has seen.
void release(Buffer* buffer, cudaStream_t stream) noexcept;

// Gives up a share in a buffer that unknown streams may still be using. Makes no CUDA call, so it
// is safe on any thread, during capture, in a forked child and at exit.
void retire(Buffer* buffer);

// Waits for all the device's work, which spoils any capture on it, and frees what was retired.
void synchronize(int device);

// Has destroy(object) called once the graph that a stream is being captured to has gone, or at once
// if this fails. `destroy` may not call CUDA.
void keep_for_graph(cudaStream_t stream, void* object, cudaHostFn_t destroy);

}  // namespace pyops::cuda

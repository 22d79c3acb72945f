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

// Gives up a share in a buffer that unknown streams may still be using. Makes no CUDA call, so it
// is safe on any thread, during capture, in a forked child and at exit.
void retire(Buffer* buffer);

}  // namespace pyops::cuda

// The memory of a DeviceArray, and copies to and from it.

#include "core/portable.h"
#include "cuda/runtime/memory.h"
#include "cuda/runtime/temporary.h"

using namespace pyops;
using namespace pyops::cuda;

PYOPS_PRIVATE_API int32_t pyops_private_buffer_create(int32_t device, cudaStream_t stream,
                                                      int64_t bytes, Buffer** buffer, void** data) {
  return guard([&] {
    *buffer = create_buffer(bytes, device, stream);
    *data = (*buffer)->data;
  });
}

// `only_stream` says that `stream` is alive, and that no other has seen the buffer.
PYOPS_PRIVATE_API void pyops_private_buffer_release(Buffer* buffer, cudaStream_t stream,
                                                    int32_t only_stream) {
  if (in_forked_child()) return;
  only_stream ? release(buffer, stream) : retire(buffer);
}

PYOPS_PRIVATE_API int32_t pyops_private_cuda_synchronize(int32_t device) {
  return guard([&] { synchronize(device); });
}

PYOPS_PRIVATE_API int32_t pyops_private_cuda_copy(int32_t device, cudaStream_t stream, void* to,
                                                  const void* from, int64_t bytes) {
  return guard([&] { copy_and_wait(to, from, bytes, {device, stream}); });
}

// Reads `from` before it returns. It does not wait for the stream, and may be captured in a graph.
PYOPS_PRIVATE_API int32_t pyops_private_cuda_upload(int32_t device, cudaStream_t stream, char* to,
                                                    const char* from, int64_t bytes) {
  return guard([&] { upload(to, from, bytes, {device, stream}); });
}

// Copies between the host and a device, in a stream's order.

#include <memory>
#include <vector>

#include "core/portable.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/temporary.h"

namespace pyops::cuda {
namespace {

// Returns a copy of some bytes that lives as long as the graph that a stream is being captured to.
const char* owned_by_graph(cudaStream_t stream, const char* from, int64_t bytes) {
  cudaStreamCaptureStatus status;
  cudaGraph_t graph = nullptr;
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph), "query a stream");
  auto copy = std::make_unique<std::vector<char>>(from, from + bytes);
  const cudaHostFn_t destroy = [](void* kept) { delete static_cast<std::vector<char>*>(kept); };
  cudaUserObject_t owner = nullptr;
  check(cudaUserObjectCreate(&owner, copy.get(), destroy, 1, cudaUserObjectNoDestructorSync),
        "keep a table for a graph");
  const char* const data = copy.release()->data();
  const cudaError_t error = cudaGraphRetainUserObject(graph, owner, 1, cudaGraphUserObjectMove);
  if (error != cudaSuccess) cudaUserObjectRelease(owner, 1);
  check(error, "keep a table for a graph");
  return data;
}

}  // namespace

// CUDA has read pageable memory by the time it returns, unless the copy is captured.
void upload(char* to, const char* from, int64_t bytes, const Context& context) {
  const DeviceScope scope(context.device);
  const auto stream = static_cast<cudaStream_t>(context.stream);
  if (is_capturing(stream)) from = owned_by_graph(stream, from, bytes);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream), "copy");
}

void copy_and_wait(void* to, const void* from, int64_t bytes, const Context& context) {
  const DeviceScope scope(context.device);
  const auto stream = static_cast<cudaStream_t>(context.stream);
  if (bytes == 0) return;
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copy");
  check(cudaStreamSynchronize(stream), "finish a copy");
}

}  // namespace pyops::cuda

PYOPS_PRIVATE_API int32_t pyops_private_cuda_copy(int32_t device, cudaStream_t stream, void* to,
                                                  const void* from, int64_t bytes) {
  return pyops::guard([&] { pyops::cuda::copy_and_wait(to, from, bytes, {device, stream}); });
}

// Copies between the host and a device, in a stream's order.

#include <vector>

#include "cuda/runtime/memory.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/temporary.h"

namespace pyops::cuda {
namespace {

// Returns a copy of some bytes that lives as long as the graph that a stream is being captured to.
const char* owned_by_graph(cudaStream_t stream, const char* from, int64_t bytes) {
  auto* const copy = new std::vector<char>(from, from + bytes);
  keep_for_graph(stream, copy, [](void* kept) { delete static_cast<std::vector<char>*>(kept); });
  return copy->data();
}

}  // namespace

// CUDA has read pageable memory by the time it returns, unless the copy is captured.
void upload(char* to, const char* from, int64_t bytes, const Context& context) {
  const DeviceScope scope(context.device);
  const auto stream = static_cast<cudaStream_t>(context.stream);
  if (bytes == 0) return;
  const RelaxedCapture relaxed;
  if (is_capturing(stream)) from = owned_by_graph(stream, from, bytes);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream), "copy");
}

bool is_captured(const Context& context) {
  const DeviceScope scope(context.device);
  return is_capturing(static_cast<cudaStream_t>(context.stream));
}

void copy_and_wait(void* to, const void* from, int64_t bytes, const Context& context) {
  const DeviceScope scope(context.device);
  const auto stream = static_cast<cudaStream_t>(context.stream);
  if (bytes == 0) return;
  if (is_capturing(stream)) {
    fail(Status::cuda, "this copy waits for the stream, which a graph capture does not allow");
  }
  const RelaxedCapture relaxed;
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "copy");
  check(cudaStreamSynchronize(stream), "finish a copy");
}

}  // namespace pyops::cuda

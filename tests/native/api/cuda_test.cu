// The C ABI from a program with a CUDA runtime of its own.

#include <cuda_runtime.h>

#include <cstdlib>

#include "check.h"
#include "pyops.h"

namespace {

constexpr int kSkipped = 77;

// Captures one call, and returns its graph if that is a single kernel.
cudaGraph_t capture(const pyops_dim_info* dims, const int32_t* in, int32_t* out,
                    const pyops_context& context) {
  const auto stream = static_cast<cudaStream_t>(context.stream);
  int32_t fill = 9;
  cudaGraph_t graph = nullptr;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  CHECK(pyops_remap(dims, 2, sizeof fill, in, &fill, out, &context) == PYOPS_OK);
  CHECK(cudaStreamEndCapture(stream, &graph) == cudaSuccess);

  cudaGraphNode_t nodes[4];
  size_t count = 4;
  cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
  CHECK(cudaGraphGetNodes(graph, nodes, &count) == cudaSuccess && count == 1);
  CHECK(cudaGraphNodeGetType(nodes[0], &type) == cudaSuccess && type == cudaGraphNodeTypeKernel);
  return graph;
}

}  // namespace

int main() {
  int32_t devices = 0;
  if (pyops_cuda_device_count(&devices) != PYOPS_OK) {
    printf("needs a GPU: %s\n", pyops_last_error());
    const char* required = std::getenv("PYOPS_REQUIRE_CUDA");
    return required != nullptr && strcmp(required, "1") == 0 ? 1 : kSkipped;
  }

  const int32_t input[] = {1, 2, 3, 4, 5, 6};
  const int32_t expected[] = {3, 2, 1, 6, 5, 4, 9, 9, 9};
  int32_t result[9] = {};
  int32_t* in = nullptr;
  int32_t* out = nullptr;
  cudaStream_t stream = nullptr;
  cudaMalloc(&in, sizeof input);
  cudaMalloc(&out, sizeof result);
  cudaStreamCreate(&stream);
  const pyops_context context = {sizeof context, 0, stream, nullptr, 0};

  pyops_dim_info dims[2] = {};
  dims[0].extent = 2;
  dims[0].after = 1;
  dims[1].extent = 3;
  dims[1].reversed = 1;
  CHECK(pyops_dim_info_set_dense_strides(dims, 2, 4) == PYOPS_OK);

  // The replay comes after the plan and the fill value have gone.
  const cudaGraph_t graph = capture(dims, in, out, context);
  cudaGraphExec_t replay = nullptr;
  cudaGraphInstantiate(&replay, graph, 0);
  cudaMemcpy(in, input, sizeof input, cudaMemcpyHostToDevice);
  cudaGraphLaunch(replay, stream);
  CHECK(cudaMemcpy(result, out, sizeof result, cudaMemcpyDeviceToHost) == cudaSuccess);
  CHECK_SAME(result, expected);

  int reaches_host = 0;
  cudaDeviceGetAttribute(&reaches_host, cudaDevAttrPageableMemoryAccess, 0);
  if (!reaches_host) {
    CHECK_FAILS(pyops_remap(dims, 2, 4, input, nullptr, out, &context), PYOPS_ERROR_VALUE,
                "the input is host memory");
  }
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  return failures != 0;
}

/* Pads a small matrix on the CPU and, where there is one, on a GPU, with one plan. */

#include <pyops.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef HAS_CUDA
#include <cuda_runtime_api.h>
#endif

static const float in[2][3] = {{1, 2, 3}, {4, 5, 6}};
static float out[2][5];

static void require(int succeeded, const char* reason) {
  if (succeeded) return;
  fprintf(stderr, "%s\n", reason);
  exit(1);
}

static void check(pyops_status status) { require(status == PYOPS_OK, pyops_last_error()); }

static void print_and_clear(const char* device) {
  printf("%s:", device);
  for (int k = 0; k < 10; ++k) {
    printf(" %g", out[k / 5][k % 5]);
    out[k / 5][k % 5] = 0;
  }
  printf("\n");
}

#ifdef HAS_CUDA
static void check_cuda(cudaError_t error) {
  require(error == cudaSuccess, cudaGetErrorString(error));
}

static void pad_on_gpu(const pyops_plan* plan) {
  const pyops_context context = {.size = sizeof context, .device = 0};
  void *device_in, *device_out;
  int32_t count;
  if (pyops_cuda_device_count(&count) != PYOPS_OK) {
    printf("no GPU: %s\n", pyops_last_error());
    return;
  }
  check_cuda(cudaMalloc(&device_in, sizeof in));
  check_cuda(cudaMalloc(&device_out, sizeof out));
  check_cuda(cudaMemcpy(device_in, in, sizeof in, cudaMemcpyHostToDevice));
  check(pyops_remap_run(plan, device_in, NULL, device_out, &context));
  check_cuda(cudaMemcpy(out, device_out, sizeof out, cudaMemcpyDeviceToHost));
  print_and_clear("GPU");
  check_cuda(cudaFree(device_in));
  check_cuda(cudaFree(device_out));
}
#endif

int main(void) {
  pyops_dim_info dims[2] = {{.extent = 2},
                            {.extent = 3, .before = 1, .after = 1, .mode = PYOPS_MODE_REFLECT}};
  pyops_plan* plan;
  check(pyops_dim_info_set_dense_strides(dims, 2, sizeof(float)));
  check(pyops_remap_plan(dims, 2, sizeof(float), &plan));
  check(pyops_remap_run(plan, in, NULL, out, NULL));
  print_and_clear("CPU");
#ifdef HAS_CUDA
  pad_on_gpu(plan);
#endif
  pyops_plan_destroy(plan);
  return 0;
}

// Launches a kernel that was built for another GPU alone, and reads what the user would be told.

#include "check.h"
#include "cuda/runtime/runtime.h"

using namespace pyops;

namespace {

__global__ void do_nothing(int) {}

}  // namespace

int main() {
  cudaDeviceProp device{};
  if (cudaGetDeviceProperties(&device, 0) != cudaSuccess || device.major == 7) return 77;
  const int32_t status = guard([] { cuda::launch(do_nothing, {1, 1}, nullptr, 0); });
  CHECK(status == static_cast<int32_t>(Status::cuda));
  CHECK(strstr(last_failure(), "install pyops again on this machine") != nullptr);
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  return failures != 0;
}

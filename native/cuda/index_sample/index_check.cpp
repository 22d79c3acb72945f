// Brings the news of a bad index back to the host.

#include "cuda/index_sample/plan.h"
#include "cuda/runtime/runtime.h"
#include "cuda/runtime/temporary.h"

namespace pyops::cuda {

bool run_indexed(const Kernel& kernel, const IndexRule& rule, char* const* operands,
                 const Context& context) {
  const DeviceScope scope(context.device);
  char* all[] = {operands[0], operands[1], operands[2], operands[3], nullptr};
  if (!rule.can_fail()) {
    kernel.run(all, context);
    return true;
  }
  const auto stream = static_cast<cudaStream_t>(context.stream);
  if (is_capturing(stream)) {
    fail(Status::value,
         "checking the indices waits for the stream, which a graph capture does not ",
         "allow; use mode 'fill'");
  }
  int bad = 0;
  const TemporaryMemory flag(sizeof bad, context);
  all[kBadFlagOperand] = flag.data();
  check(cudaMemsetAsync(flag.data(), 0, sizeof bad, stream), "clear a flag");
  kernel.run(all, context);
  copy_and_wait(&bad, flag.data(), sizeof bad, context);
  return bad == 0;
}

}  // namespace pyops::cuda

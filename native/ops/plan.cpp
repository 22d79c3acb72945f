#include "ops/plan.h"

namespace pyops {

void require_device_number(int32_t device) {
  if (device < PYOPS_CPU) {
    fail(Status::value, "device is ", device, "; expected PYOPS_CPU or a CUDA device's number");
  }
}

Context checked_context(const pyops_context* context, const pyops_plan& plan) {
  if (context == nullptr) return {};
  if (context->size < sizeof(pyops_context)) {
    fail(Status::value, "context.size is ", context->size, "; set it to sizeof(pyops_context)");
  }
  require_device_number(context->device);
  const Context checked{context->device, context->stream, context->scratch, true};
  if (checked.on_cpu() && checked.stream != nullptr) {
    fail(Status::value, "context.stream must be NULL on the CPU");
  }
  if (reinterpret_cast<uintptr_t>(checked.scratch) % 16 != 0) {
    fail(Status::value, "context.scratch must be aligned to 16 bytes");
  }
  const int64_t needed = plan.scratch_size(checked.on_cpu());
  if (checked.scratch != nullptr && context->scratch_size < needed) {
    fail(Status::value, "context.scratch_size is ", context->scratch_size, "; the plan needs ",
         needed);
  }
  if (!checked.on_cpu()) cuda::require_device(checked.device);
  return checked;
}

}  // namespace pyops

using namespace pyops;

void pyops_plan_destroy(pyops_plan* plan) { delete plan; }

pyops_status pyops_plan_scratch_size(const pyops_plan* plan, int32_t device, int64_t* bytes) {
  return guard([&] {
    require_pointer(plan, "plan");
    require_pointer(bytes, "bytes");
    require_device_number(device);
    *bytes = plan->scratch_size(device == PYOPS_CPU);
  });
}

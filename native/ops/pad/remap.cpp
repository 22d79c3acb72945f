// Pad in the index modes, crop and flip: the plan and the C entry points.

#include "ops/move.h"
#include "ops/pad/dims.h"
#include "ops/record.h"
#include "ops/typed_plan.h"

namespace pyops {
namespace {

PlanPointer plan_remap(const pyops_dim_info* dims, int32_t rank, int64_t element_size) {
  CheckedRemap remap(dims, rank, element_size);
  std::vector<Slot> slots{{"out", Slot::array, remap.out_span, true},
                          {"the input", Slot::array, remap.in_span},
                          {"fill", Slot::optional_value}};
  KernelPointer kernel = remap.out_span.empty() ? nullptr : Move(std::move(remap.layout)).kernel();
  return std::make_unique<TypedPlan>("remap", std::move(slots), std::move(kernel));
}

const RecordReader kRemapReader("remap", [](Record& record) {
  const auto dims = record.dims();
  const auto element_size = record.integer();
  return plan_remap(dims.data, dims.count, element_size);
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_dim_info_set_dense_strides(pyops_dim_info* dims, int32_t rank,
                                              int64_t element_size) {
  return guard([&] {
    require_dims(dims, rank, element_size);
    int64_t in_bytes[PYOPS_MAX_RANK + 1];
    int64_t out_bytes[PYOPS_MAX_RANK + 1];
    in_bytes[rank] = out_bytes[rank] = element_size;
    for (int k = rank - 1; k >= 0; --k) {
      const int64_t length = checked_length(dims[k], k, PYOPS_MODE_SYMMETRIC_ODD);
      out_bytes[k] = checked_multiply(out_bytes[k + 1], length, "the result's size");
      in_bytes[k] = checked_multiply(in_bytes[k + 1], dims[k].extent, "the input's size");
    }
    for (int k = 0; k < rank; ++k) {
      dims[k].in_stride = in_bytes[k + 1];
      dims[k].out_stride = out_bytes[k + 1];
    }
  });
}

pyops_status pyops_remap_plan(const pyops_dim_info* dims, int32_t rank, int64_t element_size,
                              pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_remap(dims, rank, element_size); });
}

pyops_status pyops_remap_run(const pyops_plan* plan, const void* in, const void* fill, void* out,
                             const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "remap", {{"the input", in}, {"fill", fill}, {"out", out}},
                              context);
}

pyops_status pyops_remap(const pyops_dim_info* dims, int32_t rank, int64_t element_size,
                         const void* in, const void* fill, void* out,
                         const pyops_context* context) {
  return plan_and_run([&](auto plan) { return pyops_remap_plan(dims, rank, element_size, plan); },
                      [&](auto plan) { return pyops_remap_run(plan, in, fill, out, context); });
}

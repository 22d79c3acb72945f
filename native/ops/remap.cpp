// Pad in the index modes, crop and flip: the plan and the C entry points.

#include <memory>
#include <optional>

#include "ops/dims.h"
#include "ops/move.h"
#include "ops/plan.h"
#include "ops/record.h"

namespace pyops {
namespace {

class RemapPlan final : public pyops_plan {
 public:
  RemapPlan(const pyops_dim_info* dims, int32_t rank, int64_t element_size) {
    CheckedRemap remap(dims, rank, element_size);
    in_span_ = remap.in_span;
    out_span_ = remap.out_span;
    if (!out_span_.empty()) move_.emplace(std::move(remap.layout));
  }

  void run(void* const* arrays, const void* fill, const Context& context) const override {
    if (out_span_.empty()) return;
    char* out = static_cast<char*>(arrays[0]);
    const char* in = static_cast<const char*>(arrays[1]);
    require_array(in, in_span_, "in", context);
    require_array(out, out_span_, "out", context);
    if (overlap(in, in_span_, out, out_span_)) {
      fail(Status::value, "out may overlap the input: their ranges of addresses intersect");
    }
    move_->run(in, static_cast<const char*>(fill), out, context);
  }

  void add_names(bool on_cpu, KernelNames& names) const override {
    if (move_) move_->add_names(on_cpu, names);
  }

  void run_for_c(const void* in, const void* fill, void* out, const pyops_context* context) const {
    void* const arrays[] = {out, const_cast<void*>(in)};
    run(arrays, fill, checked_context(context, *this));
  }

 private:
  Span in_span_;
  Span out_span_;
  std::optional<Move> move_;
};

const RecordReader kRemapReader("remap", [](Record& record) {
  const auto dims = record.dims();
  const auto element_size = record.integer();
  return PlanPointer(std::make_unique<RemapPlan>(dims.data, dims.count, element_size));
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
  return create_plan(plan, [&] { return std::make_unique<RemapPlan>(dims, rank, element_size); });
}

pyops_status pyops_remap_run(const pyops_plan* plan, const void* in, const void* fill, void* out,
                             const pyops_context* context) {
  return guard([&] { plan_for<RemapPlan>(plan, "remap").run_for_c(in, fill, out, context); });
}

pyops_status pyops_remap(const pyops_dim_info* dims, int32_t rank, int64_t element_size,
                         const void* in, const void* fill, void* out,
                         const pyops_context* context) {
  return guard([&] { RemapPlan(dims, rank, element_size).run_for_c(in, fill, out, context); });
}

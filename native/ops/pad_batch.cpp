// pad_batch: validation, the plan and the C functions.

#include <cstring>

#include "cpu/remap/batch.h"
#include "cuda/remap/batch.h"
#include "ops/dims.h"
#include "ops/pad_constant.h"
#include "ops/record.h"
#include "ops/typed_plan.h"

namespace pyops {
namespace {

ArrayLayout checked_result(const pyops_dim_info* dims, int64_t count, int32_t rank, int32_t dtype,
                           int64_t batch_stride) {
  if (count < 1) fail(Status::value, "count is ", count, "; expected at least one array");
  if (rank == PYOPS_MAX_RANK) fail(Status::value, "the batch would have more than 64 axes");
  ArrayLayout out = TypedDims(dims, rank, dtype, PYOPS_MODE_WRAP).out;
  out.shape.insert(out.shape.begin(), count);
  out.strides.insert(out.strides.begin(), batch_stride);
  const pyops_layout layout{dtype, out.rank(), out.shape.data(), out.strides.data()};
  out = checked_layout(&layout, "out");
  if (out.may_overlap_itself()) fail(Status::value, "out may overlap itself");
  return out;
}

class BatchPlan final : public pyops_plan {
 public:
  BatchPlan(const pyops_dim_info* dims, int64_t count, int32_t rank, int32_t dtype,
            int64_t batch_stride, const pyops_pad_options& options)
      : out_(checked_result(dims, count, rank, dtype, batch_stride)), constant_(options, out_) {
    if (options.constant_values) fail(Status::value, "pad_batch takes no constant_values");
    layout_.constant_strides = constant_.strides();
    layout_.arrays.reserve(count);
    spans_.reserve(count);
    for (int64_t k = 0; k < count; ++k) {
      try {
        add_array(dims + k * rank, dims, k);
      } catch (const Error& error) {
        fail(error.status, "arrays[", k, "]: ", error.message);
      }
    }
  }

  void run(void* const* arrays, const void* values, const Context& context) const override {
    const bool is_array = constant_.argument() && !constant_.by_value();
    run(arrays[0], arrays + 1, is_array ? arrays[1 + spans_.size()] : values, context);
  }

  void add_names(bool, KernelNames&) const override {}

  void run(void* result, const void* const* arrays, const void* given,
           const Context& context) const {
    const Span out_span = out_.span();
    if (out_span.empty()) return;
    char* const out = static_cast<char*>(result);
    require_array(out, out_span, "out", context);
    const auto require_input = [&](const char* pointer, Span span, const char* name) {
      require_array(pointer, span, name, context);
      if (!overlap(pointer, span, out, out_span)) return;
      fail(Status::value, "out may overlap ", name, ": their ranges of addresses intersect");
    };
    require_pointer(arrays, "arrays");
    std::vector<const char*> inputs(spans_.size());
    std::memcpy(inputs.data(), arrays, inputs.size() * sizeof(char*));
    for (size_t k = 0; k < inputs.size(); ++k) require_input(inputs[k], spans_[k], "an array");

    std::optional<cuda::TemporaryMemory> memory;
    const char* constant = constant_.fill(static_cast<const char*>(given));
    if (constant_.argument() && !constant_.by_value()) {
      constant = static_cast<const char*>(given);
      require_input(constant, constant_.argument()->span(), "constant");
    } else if (!constant_.strides().empty()) {
      constant = constant_.kept(context, memory);
    }
    if (context.on_cpu()) {
      cpu::run_batch(layout_, inputs.data(), constant, out);
    } else if constexpr (cuda::kBuilt) {
      cuda::run_batch(layout_, inputs.data(), constant, out, context);
    }
  }

 private:
  void add_array(const pyops_dim_info* own, const pyops_dim_info* first, int64_t index) {
    CheckedRemap remap(own, out_.rank() - 1, out_.dtype.size);
    for (int k = 0; k < remap.layout.rank(); ++k) {
      if (remap.layout.axes[k].length() == out_.shape[k + 1] &&
          own[k].out_stride == first[k].out_stride) {
        continue;
      }
      fail(Status::value, "axis ", k, " has another length or out_stride than in arrays[0]");
    }
    remap.layout.out_offset = index * out_.strides[0];
    layout_.arrays.push_back(std::move(remap.layout));
    spans_.push_back(remap.in_span);
  }

  ArrayLayout out_;
  PadConstant constant_;
  BatchLayout layout_;
  std::vector<Span> spans_;
};

const RecordReader kPadBatchReader("pad_batch", [](Record& record) -> PlanPointer {
  const auto dims = record.table<pyops_dim_info>();
  const int64_t count = record.integer32();
  if (count < 1 || dims.count % count != 0 || dims.count / count > PYOPS_MAX_RANK)
    record.fail_at("is not the count of arrays");
  const int64_t rank = dims.count / count;
  const int32_t dtype = record.integer32();
  const int64_t batch_stride = record.integer();
  const auto options = read_pad_options(record, rank, dtype);
  return std::make_unique<BatchPlan>(dims.data, count, rank, dtype, batch_stride, options);
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_pad_batch_plan(const pyops_dim_info* dims, int64_t count, int32_t rank,
                                  int32_t dtype, int64_t batch_stride,
                                  const pyops_pad_options* options, pyops_plan** plan) {
  return create_plan(plan, [&] {
    return std::make_unique<BatchPlan>(dims, count, rank, dtype, batch_stride,
                                       checked_pad_options(options));
  });
}

pyops_status pyops_pad_batch_run(const pyops_plan* plan, const void* const* arrays,
                                 const void* constant, void* out, const pyops_context* context) {
  return guard([&] {
    const BatchPlan& batch = plan_for<BatchPlan>(plan, "pad_batch");
    batch.run(out, arrays, constant, checked_context(context, batch));
  });
}

pyops_status pyops_pad_batch(const pyops_dim_info* dims, int64_t count, int32_t rank, int32_t dtype,
                             int64_t batch_stride, const pyops_pad_options* options,
                             const void* const* arrays, const void* constant, void* out,
                             const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_pad_batch_plan(dims, count, rank, dtype, batch_stride, options, plan);
      },
      [&](auto plan) { return pyops_pad_batch_run(plan, arrays, constant, out, context); });
}

// transpose: validation, the plan and the C functions.

#include <algorithm>

#include "core/cast.h"
#include "ops/move.h"
#include "ops/record.h"
#include "ops/typed_plan.h"

namespace pyops {
namespace {

class TransposeKernel final : public Kernel {
 public:
  TransposeKernel(const ArrayLayout& out, const ArrayLayout& x) : move_(out, x) {}

  void run(char* const* operands, const Context& context) const override {
    move_.run(operands[1], nullptr, operands[0], context);
  }

 private:
  Move move_;
};

ArrayLayout permuted(const ArrayLayout& x, const int32_t* axes) {
  const int rank = x.rank();
  ArrayLayout view{x.dtype, {}, {}};
  uint64_t seen = 0;
  for (int k = 0; k < rank; ++k) {
    const int axis = axes != nullptr ? checked_axis(axes[k], rank) : rank - 1 - k;
    if (seen >> axis & 1) fail(Status::value, "axes has axis ", axis, " twice");
    seen |= uint64_t{1} << axis;
    view.shape.push_back(x.shape[axis]);
    view.strides.push_back(x.strides[axis]);
  }
  return view;
}

PlanPointer plan_transpose(const pyops_layout* x_layout, const pyops_layout* out_layout,
                           const int32_t* axes) {
  const ArrayLayout given = checked_layout(x_layout, "x");
  const ArrayLayout out = checked_layout(out_layout, "out");
  if (given.by_value) fail(Status::value, "x cannot be a scalar; pass it as an array of rank 0");
  const ArrayLayout x = permuted(given, axes);
  if (x.shape != out.shape) {
    fail(Status::value, "out has shape ", shape_text(out.shape),
         ", but x with its axes permuted has ", shape_text(x.shape));
  }
  if (!is_safe_cast(x.dtype, out.dtype)) {
    fail(Status::type, "x has dtype ", x.dtype.name(), ", which out's dtype ", out.dtype.name(),
         " cannot hold");
  }
  const std::vector<Operand> operands{moved_operand("out", out, Operand::result),
                                      moved_operand("x", x, Operand::input)};
  return std::make_unique<TypedPlan>("transpose", operands, [=](const auto&) {
    return std::make_unique<TransposeKernel>(out, x);
  });
}

const RecordReader kTransposeReader("transpose", [](Record& record) {
  const auto x = record.layout();
  const auto out = record.layout();
  const auto axes = record.entries<int32_t>(x != nullptr ? std::max(x->rank, 0) : 0);
  return plan_transpose(x, out, axes);
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_transpose_plan(const pyops_layout* x, const pyops_layout* out,
                                  const int32_t* axes, pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_transpose(x, out, axes); });
}

pyops_status pyops_transpose_run(const pyops_plan* plan, const void* x, void* out,
                                 const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "transpose", {{"x", x}, {"out", out}}, context);
}

pyops_status pyops_transpose(const pyops_layout* x_layout, const pyops_layout* out_layout,
                             const int32_t* axes, const void* x, void* out,
                             const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) { return pyops_transpose_plan(x_layout, out_layout, axes, plan); },
      [&](auto plan) { return pyops_transpose_run(plan, x, out, context); });
}

// The gradient of pad: validation, the plan and the C functions.

#include <algorithm>
#include <optional>

#include "cpu/pad_grad/plan.h"
#include "cuda/pad_grad/plan.h"
#include "ops/back_ends.h"
#include "ops/move.h"
#include "ops/pad/dims.h"
#include "ops/record.h"
#include "ops/typed_plan.h"

namespace pyops {
namespace {

// Its operands are dx and the incoming gradient.
class PadGrad final : public Kernel {
 public:
  PadGrad(const TypedDims& dims, const ArrayLayout& dx, const ArrayLayout& grad) {
    const RemapLayout pad = dims.remap(dx, grad);
    const auto any = [&](auto test) { return std::any_of(pad.axes.begin(), pad.axes.end(), test); };
    if (!any([](const Axis& axis) { return axis.extent == 0; }) &&
        any([](const Axis& axis) { return axis.padded() && !axis.fills(); })) {
      const PadGradLayout sums(pad, dx.dtype.real_part());
      sums_ = on_both(sums, cpu::plan_pad_grad,
                      [](const auto& layout) { return cuda::plan_pad_grad(layout); });
      if (sums.count() * sums.dtype.size == dx.count() * dx.dtype.size) return;
    }
    // The opposite widths crop the pads, and give zeros to the cells that were cropped.
    std::vector<pyops_dim_info> opposite(dims.dims.size());
    for (int k = 0; k < dx.rank(); ++k) {
      opposite[k] = {grad.shape[k],
                     grad.strides[k],
                     dx.strides[k],
                     -dims.dims[k].before,
                     -dims.dims[k].after,
                     PYOPS_MODE_CONSTANT,
                     0,
                     {}};
    }
    crop_.emplace(CheckedRemap(opposite.data(), dx.rank(), dx.dtype.size).layout);
  }

  void run(char* const* operands, const Context& context) const override {
    if (crop_) crop_->run(operands[1], nullptr, operands[0], context);
    if (sums_) sums_->run(operands, context);
  }

 private:
  std::optional<Move> crop_;
  KernelPointer sums_;
};

PlanPointer plan_pad_grad(const TypedDims& dims) {
  const DType dtype = dims.in.dtype.native();
  if (!dtype.real_part().is_float()) {
    fail(Status::type, "grad has dtype ", dtype.name(), "; expected a float or complex dtype");
  }
  for (size_t k = 0; k < dims.dims.size(); ++k) {
    if (dims.dims[k].reversed) fail(Status::value, "axis ", k, " is reversed; flip dx's stride");
  }
  const std::vector<Operand> operands{{"dx", dims.in, dtype, Operand::result},
                                      {"grad", dims.out, dtype}};
  const auto make = [=](const auto& adapted) {
    return std::make_unique<PadGrad>(dims, adapted[0], adapted[1]);
  };
  // A gradient that is only cropped goes in tiles of its own accord.
  const bool sums = std::any_of(dims.dims.begin(), dims.dims.end(), [](const pyops_dim_info& dim) {
    return dim.mode != PYOPS_MODE_CONSTANT && (dim.before > 0 || dim.after > 0);
  });
  return std::make_unique<TypedPlan>("pad_grad", operands, make, false,
                                     Arrangement{sums ? common_order(operands) : AxisList{}, {}});
}

const RecordReader kPadGradReader("pad_grad", [](Record& record) {
  const auto dims = record.dims();
  const auto dtype = record.integer32();
  return plan_pad_grad(TypedDims(dims.data, dims.count, dtype, PYOPS_MODE_WRAP));
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_pad_grad_plan(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                                 pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_pad_grad({dims, rank, dtype, PYOPS_MODE_WRAP}); });
}

pyops_status pyops_pad_grad_run(const pyops_plan* plan, const void* grad, void* dx,
                                const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "pad_grad", {{"grad", grad}, {"dx", dx}}, context);
}

pyops_status pyops_pad_grad(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                            const void* grad, void* dx, const pyops_context* context) {
  return plan_and_run([&](auto plan) { return pyops_pad_grad_plan(dims, rank, dtype, plan); },
                      [&](auto plan) { return pyops_pad_grad_run(plan, grad, dx, context); });
}

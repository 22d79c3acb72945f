// lrn and its gradient: validation, the plans and the C functions.

#include <algorithm>
#include <cmath>

#include "cpu/lrn/plan.h"
#include "cuda/lrn/plan.h"
#include "ops/back_ends.h"
#include "ops/record.h"
#include "ops/typed_plan.h"

namespace pyops {
namespace {

// Returns the options with the axis counted from 0.
pyops_lrn_options checked_options(const pyops_lrn_options* given, int rank) {
  require_options(given, "pyops_lrn_options");
  pyops_lrn_options options = *given;
  if (options.reserved != 0) fail(Status::value, "options.reserved is not zero");
  options.axis = checked_axis(options.axis, rank);
  if (options.window < 1) {
    fail(Status::value, "the window's size is ", options.window, "; expected at least 1");
  }
  if (options.before < 0 || options.before >= options.window) {
    fail(Status::value, "before is ", options.before, ", outside a window of ", options.window);
  }
  for (const auto& [name, value] :
       {std::pair{"alpha", options.alpha}, {"beta", options.beta}, {"k", options.k}}) {
    if (!std::isfinite(value))
      fail(Status::value, name, " is ", value, "; expected a finite number");
  }
  return options;
}

// The layouts are in the order of LrnLayout's operands.
LrnLayout lrn_layout(std::vector<ArrayLayout> arrays, const pyops_lrn_options& options,
                     bool backward) {
  const int64_t channels = arrays[0].shape[options.axis];
  std::array<int64_t, LrnLayout::kOperands> strides{};
  for (size_t k = 0; k < arrays.size(); ++k) {
    strides[k] = arrays[k].strides[options.axis];
    arrays[k].shape[options.axis] = 1;
  }
  return {arrays[0].dtype,
          backward,
          channels,
          std::min(options.before, channels - 1),
          std::min(options.window - 1 - options.before, channels - 1),
          options.average ? options.alpha / options.window : options.alpha,
          options.beta,
          options.k,
          ElementwiseLayout(arrays),
          strides};
}

// The plan's operands are the result, the third if there is one, and x.
class LrnKernel final : public Kernel {
 public:
  explicit LrnKernel(const LrnLayout& layout)
      : kernel_(
            on_both(layout, cpu::plan_lrn, [](const auto& own) { return cuda::plan_lrn(own); })),
        has_third_(layout.operand_count() > LrnLayout::kThird) {}

  void run(char* const* given, const Context& context) const override {
    char* const operands[] = {given[0], given[1 + has_third_], has_third_ ? given[1] : nullptr};
    kernel_->run(operands, context);
  }

 private:
  KernelPointer kernel_;
  bool has_third_;
};

Operand float_operand(const char* name, const pyops_layout* given, Operand::Role role) {
  const ArrayLayout layout = checked_layout(given, name);
  if (!layout.dtype.is_float()) {
    fail(Status::type, name, " has dtype ", layout.dtype.name(), "; expected a float dtype");
  }
  return {name, layout, layout.dtype.native(), role};
}

// The result's dtype is the one to compute in.
PlanPointer plan_lrn(const char* name, std::vector<Operand> operands,
                     const pyops_lrn_options* given, bool backward) {
  const Shape shape = operands.back().layout.shape;
  const DType dtype = operands[0].wanted;
  for (Operand& operand : operands) {
    if (operand.layout.shape != shape) {
      fail(Status::value, operand.name, " has shape ", shape_text(operand.layout.shape),
           ", but x has shape ", shape_text(shape));
    }
    if (operand.role == Operand::input) operand.wanted = dtype;
  }
  if (!backward && operands.size() == 3) {
    operands[1].wanted = dtype.size == 2 ? dtype_of<float>() : dtype;
  }
  const pyops_lrn_options options = checked_options(given, shape.size());
  const auto make = [=](std::vector<ArrayLayout> adapted) {
    std::swap(adapted[LrnLayout::kX], adapted.back());
    return std::make_unique<LrnKernel>(lrn_layout(adapted, options, backward));
  };
  return std::make_unique<TypedPlan>(name, operands, make, false,
                                     Arrangement{common_order(operands), AxisList{options.axis}});
}

PlanPointer plan_forward(const pyops_layout* x, const pyops_layout* out, const pyops_layout* scale,
                         const pyops_lrn_options* options) {
  const Operand input = float_operand("x", x, Operand::input);
  std::vector<Operand> operands{float_operand("out", out, Operand::result)};
  if (scale != nullptr) operands.push_back(float_operand("scale", scale, Operand::result));
  operands.push_back(input);
  return plan_lrn("lrn", operands, options, false);
}

PlanPointer plan_gradient(const pyops_layout* grad, const pyops_layout* x, const pyops_layout* dx,
                          const pyops_lrn_options* options) {
  return plan_lrn(
      "lrn_grad",
      {float_operand("dx", dx, Operand::result), float_operand("grad", grad, Operand::input),
       float_operand("x", x, Operand::input)},
      options, true);
}

const RecordReader kLrnReader("lrn", [](Record& record) {
  const auto x = record.layout();
  const auto out = record.layout();
  const auto scale = record.layout();
  const auto options = record.options<pyops_lrn_options>();
  return plan_forward(x, out, scale, options);
});

const RecordReader kLrnGradReader("lrn_grad", [](Record& record) {
  const auto grad = record.layout();
  const auto x = record.layout();
  const auto dx = record.layout();
  const auto options = record.options<pyops_lrn_options>();
  return plan_gradient(grad, x, dx, options);
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_lrn_plan(const pyops_layout* x, const pyops_layout* out,
                            const pyops_layout* scale, const pyops_lrn_options* options,
                            pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_forward(x, out, scale, options); });
}

pyops_status pyops_lrn_run(const pyops_plan* plan, const void* x, void* out, void* scale,
                           const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "lrn", {{"x", x}, {"out", out}, {"scale", scale}}, context);
}

pyops_status pyops_lrn(const pyops_layout* x_layout, const pyops_layout* out_layout,
                       const pyops_layout* scale_layout, const pyops_lrn_options* options,
                       const void* x, void* out, void* scale, const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) { return pyops_lrn_plan(x_layout, out_layout, scale_layout, options, plan); },
      [&](auto plan) { return pyops_lrn_run(plan, x, out, scale, context); });
}

pyops_status pyops_lrn_grad_plan(const pyops_layout* grad, const pyops_layout* x,
                                 const pyops_layout* dx, const pyops_lrn_options* options,
                                 pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_gradient(grad, x, dx, options); });
}

pyops_status pyops_lrn_grad_run(const pyops_plan* plan, const void* grad, const void* x, void* dx,
                                const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "lrn_grad", {{"grad", grad}, {"x", x}, {"dx", dx}}, context);
}

pyops_status pyops_lrn_grad(const pyops_layout* grad_layout, const pyops_layout* x_layout,
                            const pyops_layout* dx_layout, const pyops_lrn_options* options,
                            const void* grad, const void* x, void* dx,
                            const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_lrn_grad_plan(grad_layout, x_layout, dx_layout, options, plan);
      },
      [&](auto plan) { return pyops_lrn_grad_run(plan, grad, x, dx, context); });
}

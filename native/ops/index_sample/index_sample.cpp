// index_sample and its gradient: validation, the plans and the C functions.

#include "ops/index_sample/kernels.h"
#include "ops/record.h"

namespace pyops {
namespace {

PlanPointer plan_forward(const pyops_layout* x, const pyops_layout* index, const pyops_layout* fill,
                         const pyops_layout* out, const pyops_index_options* given) {
  const ArrayLayout result = checked_layout(out, "out");
  std::vector<Operand> operands{{"out", result, result.dtype, Operand::result},
                                {"x", checked_layout(x, "x"), result.dtype},
                                index_operand(index)};
  if (fill != nullptr) operands.push_back({"fill", checked_layout(fill, "fill"), result.dtype});
  for (size_t k = 1; k < operands.size(); k += 2) {
    if (operands[k].layout.dtype == result.dtype) continue;
    fail(Status::type, operands[k].name, " has dtype ", operands[k].layout.dtype.name(),
         ", but out has ", result.dtype.name());
  }
  if (fill != nullptr && fill->rank > 0)
    fail(Status::value, "fill has rank ", fill->rank, "; expected 0");
  const IndexOptions options = checked_index_options(given, operands[1], operands[2], operands[0]);
  const bool checks = checks_unused(options, result, operands[2].layout, result);
  const auto make = [=](const std::vector<ArrayLayout>& adapted) {
    return gathering_kernel(adapted, options, checks);
  };
  return std::make_unique<TypedPlan>("index_sample", operands, make, checks,
                                     index_arrangement(options, operands[1], operands[2]));
}

PlanPointer plan_gradient(const pyops_layout* grad, const pyops_layout* index,
                          const pyops_layout* dx, const pyops_index_options* given) {
  const ArrayLayout incoming = checked_layout(grad, "grad");
  const ArrayLayout result = checked_layout(dx, "dx");
  const DType dtype = incoming.dtype.native();
  if (!dtype.real_part().is_float() || result.dtype.native() != dtype) {
    fail(Status::type, "grad has dtype ", dtype.name(), " and dx has ", result.dtype.name(),
         "; expected one float or complex dtype");
  }
  const std::vector<Operand> operands{
      {"dx", result, dtype, Operand::result}, {"grad", incoming, dtype}, index_operand(index)};
  const IndexOptions options = checked_index_options(given, operands[0], operands[2], operands[1]);
  const bool checks = checks_unused(options, result, operands[2].layout, incoming);
  const auto make = [=](const std::vector<ArrayLayout>& adapted) {
    return scattering_kernel(adapted, options, checks);
  };
  return std::make_unique<TypedPlan>("index_sample_grad", operands, make, checks,
                                     index_arrangement(options, operands[0], operands[2]));
}

const RecordReader kIndexSampleReader("index_sample", [](Record& record) {
  const auto x = record.layout();
  const auto index = record.layout();
  const auto fill = record.layout();
  const auto out = record.layout();
  const auto options = record.options<pyops_index_options>();
  return plan_forward(x, index, fill, out, options);
});

const RecordReader kIndexSampleGradReader("index_sample_grad", [](Record& record) {
  const auto grad = record.layout();
  const auto index = record.layout();
  const auto dx = record.layout();
  const auto options = record.options<pyops_index_options>();
  return plan_gradient(grad, index, dx, options);
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_index_sample_plan(const pyops_layout* x, const pyops_layout* index,
                                     const pyops_layout* fill, const pyops_layout* out,
                                     const pyops_index_options* options, pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_forward(x, index, fill, out, options); });
}

pyops_status pyops_index_sample_run(const pyops_plan* plan, const void* x, const void* index,
                                    const void* fill, void* out, const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "index_sample",
                              {{"x", x}, {"index", index}, {"fill", fill}, {"out", out}}, context);
}

pyops_status pyops_index_sample(const pyops_layout* x_layout, const pyops_layout* index_layout,
                                const pyops_layout* fill_layout, const pyops_layout* out_layout,
                                const pyops_index_options* options, const void* x,
                                const void* index, const void* fill, void* out,
                                const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_index_sample_plan(x_layout, index_layout, fill_layout, out_layout, options,
                                       plan);
      },
      [&](auto plan) { return pyops_index_sample_run(plan, x, index, fill, out, context); });
}

pyops_status pyops_index_sample_grad_plan(const pyops_layout* grad, const pyops_layout* index,
                                          const pyops_layout* dx,
                                          const pyops_index_options* options, pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_gradient(grad, index, dx, options); });
}

pyops_status pyops_index_sample_grad_run(const pyops_plan* plan, const void* grad,
                                         const void* index, void* dx,
                                         const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "index_sample_grad",
                              {{"grad", grad}, {"index", index}, {"dx", dx}}, context);
}

pyops_status pyops_index_sample_grad(const pyops_layout* grad_layout,
                                     const pyops_layout* index_layout,
                                     const pyops_layout* dx_layout,
                                     const pyops_index_options* options, const void* grad,
                                     const void* index, void* dx, const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_index_sample_grad_plan(grad_layout, index_layout, dx_layout, options, plan);
      },
      [&](auto plan) { return pyops_index_sample_grad_run(plan, grad, index, dx, context); });
}

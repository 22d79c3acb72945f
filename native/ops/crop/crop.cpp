// crop and crop_grad: the plan and the C functions.

#include "cpu/crop/crop.h"

#include "cuda/crop/crop.h"
#include "ops/back_ends.h"
#include "ops/crop/arguments.h"
#include "ops/record.h"
#include "ops/typed_plan.h"

namespace pyops {
namespace {

PlanPointer plan_crop(const pyops_layout* source, const pyops_layout* start,
                      const pyops_layout* windows, const pyops_crop_options* options,
                      bool gradient) {
  CropArguments arguments(source, start, windows, options, gradient);
  const CropLayout& layout = arguments.layout;
  KernelPointer kernel;
  if (!arguments.slots[layout.kResult].span.empty()) {
    const CropCall& call = layout.call;
    arguments.simplify(!gradient && call.source_dtype == call.window_dtype && !call.normalises,
                       !gradient);
    kernel = gradient ? on_both(layout, cpu::plan_crop_grad,
                                [](const auto& own) { return cuda::plan_crop_grad(own); })
                      : on_both(layout, cpu::plan_crop,
                                [](const auto& own) { return cuda::plan_crop(own); });
  }
  return arguments.plan(gradient ? "crop_grad" : "crop", std::move(kernel));
}

pyops_status run_for_c(const pyops_plan* plan, const char* name, TypedPlan::Named result,
                       TypedPlan::Named input, const pyops_crop_data* data,
                       const pyops_context* context) {
  if (const pyops_status status = guard([&] { require_pointer(data, "data"); })) return status;
  return TypedPlan::run_for_c(plan, name,
                              {result,
                               input,
                               {"start", data->start},
                               {"samples", data->samples},
                               {"flip", data->flip},
                               {"constant", data->constant},
                               {"mean", data->mean},
                               {"std", data->std}},
                              context);
}

// The fields are the sources, start, the windows, and the other options in their order.
PlanPointer read_record(Record& record, bool gradient) {
  pyops_crop_options options{};
  options.size = sizeof options;
  const Record::Sources sources = record.sources();
  const pyops_layout* const source = sources.layouts.data();
  options.list_length = sources.list_length;
  const pyops_layout* const start = record.layout();
  const pyops_layout* const windows = record.layout();
  const auto axes = record.table<int32_t>();
  if (axes.count > PYOPS_MAX_RANK) record.fail_at("has too many axes");
  options.axis_count = axes.count;
  options.axes = axes.data;
  options.modes = record.entries<int32_t>(axes.count);
  for (auto field :
       {&options.samples, &options.flip, &options.constant, &options.mean, &options.std}) {
    *field = record.layout();
  }
  options.clamp_samples = record.integer32();
  return plan_crop(source, start, windows, &options, gradient);
}

const RecordReader kCropReader("crop", [](Record& record) { return read_record(record, false); });
const RecordReader kCropGradReader("crop_grad",
                                   [](Record& record) { return read_record(record, true); });

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_crop_plan(const pyops_layout* x, const pyops_layout* start,
                             const pyops_layout* out, const pyops_crop_options* options,
                             pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_crop(x, start, out, options, false); });
}

pyops_status pyops_crop_run(const pyops_plan* plan, const void* x, const pyops_crop_data* data,
                            void* out, const pyops_context* context) {
  return run_for_c(plan, "crop", {"out", out}, {"x", x}, data, context);
}

pyops_status pyops_crop(const pyops_layout* x_layout, const pyops_layout* start_layout,
                        const pyops_layout* out_layout, const pyops_crop_options* options,
                        const void* x, const pyops_crop_data* data, void* out,
                        const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) { return pyops_crop_plan(x_layout, start_layout, out_layout, options, plan); },
      [&](auto plan) { return pyops_crop_run(plan, x, data, out, context); });
}

pyops_status pyops_crop_grad_plan(const pyops_layout* grad, const pyops_layout* start,
                                  const pyops_layout* dx, const pyops_crop_options* options,
                                  pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_crop(dx, start, grad, options, true); });
}

pyops_status pyops_crop_grad_run(const pyops_plan* plan, const void* grad,
                                 const pyops_crop_data* data, void* dx,
                                 const pyops_context* context) {
  return run_for_c(plan, "crop_grad", {"dx", dx}, {"grad", grad}, data, context);
}

pyops_status pyops_crop_grad(const pyops_layout* grad_layout, const pyops_layout* start_layout,
                             const pyops_layout* dx_layout, const pyops_crop_options* options,
                             const void* grad, const pyops_crop_data* data, void* dx,
                             const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_crop_grad_plan(grad_layout, start_layout, dx_layout, options, plan);
      },
      [&](auto plan) { return pyops_crop_grad_run(plan, grad, data, dx, context); });
}

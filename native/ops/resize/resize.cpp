// resize and resize_grad: the plan and the C functions. Their arrays are checked as crop's are.

#include "cpu/resize/resize.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "cuda/resize/resize.h"
#include "ops/back_ends.h"
#include "ops/crop/arguments.h"
#include "ops/record.h"
#include "ops/value_checks.h"

namespace pyops {
namespace {

static_assert(static_cast<int>(Method::area) == PYOPS_RESIZE_AREA);

// A start has to be finite, and an extent positive too.
KernelPointer checking_reals(KernelPointer kernel, int operand, const char* name,
                             const pyops_layout* given) {
  if (given == nullptr) return kernel;
  const ArrayLayout array = checked_layout(given, name);
  const bool is_extent = operand == CropLayout::kExtent;
  if (!is_extent && !array.dtype.is_float()) return kernel;
  AxisList axes(array.rank());
  for (int k = 0; k < array.rank(); ++k) axes[k] = k;
  const Walk walk(array, axes);
  const Span span = array.by_value ? Span{} : array.span();
  return checking(std::move(kernel), operand, name, span, [=](const char* cells) {
    for (int64_t k = 0; k < walk.count; ++k) {
      const double value = read_real(cells + walk.offset_of(k), array.dtype);
      if (std::isfinite(value) && (value > 0 || !is_extent)) continue;
      char text[32];
      std::snprintf(text, sizeof text, "%g", value);
      const int64_t columns = array.rank() > 0 ? array.shape.back() : 1;
      const std::string row = array.rank() == 2 ? to_text(k / columns) + ", " : "";
      fail(Status::value, name, array.rank() > 0 ? "[" + row + to_text(k % columns) + "]" : "",
           " is ", text, "; expected a finite number", is_extent ? " above 0" : "");
    }
  });
}

void require_numbers(const CropCall& call, ResizeRule& rule) {
  const DType from = call.source_dtype, to = call.window_dtype;
  if (rule.moves || rule.gradient) return;
  if (from.kind == Kind::opaque) {
    fail(Status::type, "x has dtype ", from.name(), ", which only the nearest method takes");
  }
  const bool loses_bits = rule.method == Method::nearest && to.is_integer() && from.size == 8;
  if ((from.kind == Kind::complex) != (to.kind == Kind::complex) || loses_bits) {
    fail(Status::type, "resize does not convert ", from.name(), " to ", to.name(),
         loses_bits ? " of the other byte order" : "");
  }
  if (from.kind > Kind::integer) return;
  const int bits = from.kind == Kind::boolean ? 1 : 8 * from.size - (from.kind == Kind::integer);
  rule.least = from.kind == Kind::integer ? -std::ldexp(1, bits) : 0;
  rule.greatest = std::ldexp(1, bits) - 1;
}

// An axis that keeps its cells is then taken whole, unless it is the last that is resized.
void drop_unchanged_axes(CropLayout& layout, const ResizeRule& rule) {
  int left = std::count_if(layout.axes.begin(), layout.axes.end(),
                           [](const CropAxis& axis) { return axis.cropped(); });
  for (CropAxis& axis : layout.axes) {
    if (!axis.cropped() || rule.has_windows || axis.length != axis.extent) continue;
    const bool has_step = axis.column < rule.kMostSteps && rule.steps[axis.column] > 0;
    if (!has_step && left > 1) axis.column = -1, --left;
  }
  if (left == 0) fail(Status::value, "options.axis_count is 0; expected an axis to resize");
}

// `rule` has what only Python's drop-ins for torch set.
PlanPointer plan_resize(const pyops_layout* source, const pyops_layout* windows,
                        const pyops_resize_options* given, ResizeRule rule) {
  require_options(given, "pyops_resize_options");
  if (given->method < PYOPS_RESIZE_NEAREST || given->method > PYOPS_RESIZE_AREA) {
    fail(Status::value, "options.method is unknown: ", given->method);
  }
  const pyops_crop_options options{
      sizeof options, given->axis_count,  given->axes,      nullptr,
      given->samples, given->flip,        given->constant,  given->mean,
      given->std,     given->list_length, given->unchecked, given->reserved};
  const RealWindows reals{given->extent, given->has_batch != 0};
  CropArguments arguments(source, given->start, windows, &options, rule.gradient, &reals);
  CropLayout& crop = arguments.layout;
  const CropCall& call = crop.call;
  rule.method = static_cast<Method>(given->method);
  rule.antialias = given->antialias != 0;
  rule.crop_first = given->crop_first != 0;
  rule.has_extent = given->extent != nullptr;
  rule.has_windows = given->start || given->extent || given->flip || given->list_length != 0;
  rule.moves = rule.method == Method::nearest && !rule.gradient && !call.normalises &&
               call.source_dtype == call.window_dtype;
  require_numbers(call, rule);
  drop_unchanged_axes(crop, rule);

  KernelPointer kernel;
  if (!arguments.slots[crop.kResult].span.empty()) {
    if (!rule.has_extent && call.window_count > 0 && !rule.gradient && crop.has_empty_source()) {
      fail(Status::value, "x is empty on an axis that is resized, and no extent is given");
    }
    arguments.simplify(rule.moves);
    kernel = on_both(ResizeLayout(crop, rule), cpu::plan_resize,
                     [](const auto& own) { return cuda::plan_resize(own); });
  }
  if (given->unchecked == 0) {
    kernel = checking_reals(std::move(kernel), crop.kExtent, "extent", given->extent);
    kernel = checking_reals(std::move(kernel), crop.kStart, "start", given->start);
  }
  return arguments.plan(rule.gradient ? "resize_grad" : "resize", std::move(kernel));
}

ResizeRule direction(bool gradient) {
  ResizeRule rule;
  rule.gradient = gradient;
  return rule;
}

pyops_status run_for_c(const pyops_plan* plan, const char* name, TypedPlan::Named result,
                       TypedPlan::Named input, const pyops_resize_data* given,
                       const pyops_context* context) {
  const pyops_resize_data data = given ? *given : pyops_resize_data{};
  return TypedPlan::run_for_c(plan, name,
                              {result,
                               input,
                               {"start", data.start},
                               {"extent", data.extent},
                               {"samples", data.samples},
                               {"flip", data.flip},
                               {"constant", data.constant},
                               {"mean", data.mean},
                               {"std", data.std}},
                              context);
}

// The fields are the sources, the windows, the axes, the layouts, the numbers, and torch's rule.
PlanPointer read_record(Record& record, bool gradient) {
  pyops_resize_options options{};
  options.size = sizeof options;
  const Record::Sources sources = record.sources();
  options.list_length = sources.list_length;
  const pyops_layout* const windows = record.layout();
  const auto axes = record.table<int32_t>();
  if (axes.count > PYOPS_MAX_RANK) record.fail_at("has too many axes");
  options.axis_count = axes.count;
  options.axes = axes.data;
  for (auto field : {&options.start, &options.extent, &options.samples, &options.flip,
                     &options.constant, &options.mean, &options.std}) {
    *field = record.layout();
  }
  for (auto field : {&options.method, &options.antialias, &options.crop_first, &options.has_batch,
                     &options.unchecked}) {
    *field = record.integer32();
  }
  ResizeRule rule = direction(gradient);
  rule.alignment = static_cast<Alignment>(record.integer32());
  const bool is_for_nearest = rule.alignment > Alignment::corners;
  if (rule.alignment < Alignment::edges || rule.alignment > Alignment::float_centres ||
      (rule.alignment != Alignment::edges &&
       (options.start || options.extent || options.crop_first ||
        is_for_nearest != (options.method == PYOPS_RESIZE_NEAREST)))) {
    record.fail_at("is no alignment of such a call");
  }
  const auto steps = record.table<double>();
  if (steps.count > rule.kMostSteps) record.fail_at("has too many steps");
  std::copy_n(steps.data, steps.count, rule.steps);
  return plan_resize(sources.layouts.data(), windows, &options, rule);
}

const RecordReader kResizeReader("resize",
                                 [](Record& record) { return read_record(record, false); });
const RecordReader kResizeGradReader("resize_grad",
                                     [](Record& record) { return read_record(record, true); });

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_resize_plan(const pyops_layout* x, const pyops_layout* out,
                               const pyops_resize_options* options, pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_resize(x, out, options, direction(false)); });
}

pyops_status pyops_resize_run(const pyops_plan* plan, const void* x, const pyops_resize_data* data,
                              void* out, const pyops_context* context) {
  return run_for_c(plan, "resize", {"out", out}, {"x", x}, data, context);
}

pyops_status pyops_resize(const pyops_layout* x_layout, const pyops_layout* out_layout,
                          const pyops_resize_options* options, const void* x,
                          const pyops_resize_data* data, void* out, const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) { return pyops_resize_plan(x_layout, out_layout, options, plan); },
      [&](auto plan) { return pyops_resize_run(plan, x, data, out, context); });
}

pyops_status pyops_resize_grad_plan(const pyops_layout* grad, const pyops_layout* dx,
                                    const pyops_resize_options* options, pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_resize(dx, grad, options, direction(true)); });
}

pyops_status pyops_resize_grad_run(const pyops_plan* plan, const void* grad,
                                   const pyops_resize_data* data, void* dx,
                                   const pyops_context* context) {
  return run_for_c(plan, "resize_grad", {"dx", dx}, {"grad", grad}, data, context);
}

pyops_status pyops_resize_grad(const pyops_layout* grad_layout, const pyops_layout* dx_layout,
                               const pyops_resize_options* options, const void* grad,
                               const pyops_resize_data* data, void* dx,
                               const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) { return pyops_resize_grad_plan(grad_layout, dx_layout, options, plan); },
      [&](auto plan) { return pyops_resize_grad_run(plan, grad, data, dx, context); });
}

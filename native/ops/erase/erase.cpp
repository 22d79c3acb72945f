// erase: validation, the plan and the C functions.

#include "cpu/erase/erase.h"

#include <algorithm>

#include "cuda/erase/erase.h"
#include "ops/back_ends.h"
#include "ops/record.h"
#include "ops/reductions.h"
#include "ops/sequences/lengths.h"

namespace pyops {
namespace {

using Axis = EraseLayout::Axis;

// `columns` has an entry for each axis of the result, and `boxes` is the shape (B, n, k).
EraseLayout erase_layout(const std::vector<ArrayLayout>& layouts, const AxisList& columns,
                         const Shape& boxes, bool has_batch) {
  const DType word{Kind::opaque, false, layouts[0].dtype.alignment()};
  const int64_t words = layouts[0].dtype.size / word.size;
  const ArrayLayout out = layouts[0].split(word, words);
  const ArrayLayout value = layouts[EraseLayout::kValue].split(word, words).broadcast(out.shape);
  EraseLayout layout{};
  std::vector<Axis> axes;
  const AxisList order = out.memory_order();
  for (auto k = order.rbegin(); k != order.rend(); ++k) {
    const Axis axis{out.shape[*k], out.strides[*k], value.strides[*k],
                    *k < layouts[0].rank() ? columns[*k] : -1};
    if (*k == 0 && has_batch) {
      layout.batch = axis;
    } else if (!axes.empty() && axis.column < 0 && axes.back().column < 0 &&
               steps_over(axis.stride, axes.back().stride, axes.back().extent) &&
               steps_over(axis.value_stride, axes.back().value_stride, axes.back().extent)) {
      axes.back().extent *= axis.extent;
    } else if (axis.column >= 0 || axis.extent > 1) {
      axes.push_back(axis);
    }
  }
  std::stable_partition(axes.begin(), axes.end(), [](const Axis& axis) { return axis.extent > 1; });
  layout.by_value = layouts[EraseLayout::kValue].by_value;
  const int64_t value_size = layout.by_value ? 0 : word.size;
  if (axes.empty() || axes[0].column >= 0) axes.insert(axes.begin(), {1, word.size, value_size});
  axes.resize(std::max<size_t>(axes.size(), 3));
  if (axes.size() > layout.kMostAxes) {
    fail(Status::unsupported, "x has more than ", layout.kMostAxes - 1,
         " axes that cannot be merged");
  }
  std::copy(axes.begin(), axes.end(), layout.axes);
  layout.rank = axes.size(), layout.size = word.size, layout.boxes = boxes[1];
  layout.sample_bytes = out.count() / layout.batch.extent * word.size;
  layout.has_runs = axes[0].stride == word.size && axes[0].value_stride == value_size &&
                    (axes[1].extent == 1 || (axes[1].stride == axes[0].extent * word.size &&
                                             axes[1].value_stride == axes[0].extent * value_size));
  layout.is_dense = layouts[EraseLayout::kX].strides == layouts[0].strides;
  int64_t dense_stride = word.size;
  axes.push_back(layout.batch);
  for (const Axis& axis : axes) {
    layout.is_dense &= axis.extent == 1 || axis.stride == dense_stride;
    dense_stride *= axis.extent;
  }
  const auto numbers = [&](ArrayLayout given) {
    if (given.rank() == 2)
      given.shape.insert(given.shape.begin() + 1, 1),
          given.strides.insert(given.strides.begin() + 1, 0);
    const Shape strides = given.broadcast(boxes).strides;
    return EraseLayout::Numbers{sample_integers(given), strides[0], strides[1], strides[2]};
  };
  layout.start = numbers(layouts[EraseLayout::kStart]),
  layout.extent = numbers(layouts[EraseLayout::kExtent]);
  return layout;
}

PlanPointer plan_erase(const pyops_layout* x, const pyops_layout* start, const pyops_layout* extent,
                       const pyops_layout* value, const pyops_layout* out, const int32_t* axes,
                       int32_t axis_count) {
  const ArrayLayout result = checked_layout(out, "out");
  std::vector<Operand> operands{{"out", result, result.dtype, Operand::result}};
  operands.insert(operands.end(), {starting_operand("x", x, operands[0]),
                                   integer_operand(start, "start"),
                                   integer_operand(extent, "extent"),
                                   {"value", checked_layout(value, "value"), result.dtype}});
  const ArrayLayout &first = operands[2].layout, &size = operands[3].layout,
                    &fill = operands[4].layout;
  const bool has_batch = first.rank() > 1;
  if (first.rank() < 1 || first.rank() > 3 || first.shape.back() != axis_count || size.by_value ||
      (size.rank() != first.rank() && size.rank() > 1) || !size.broadcasts_to(first.shape) ||
      (has_batch &&
       (result.rank() == 0 || (first.shape[0] != result.shape[0] && first.shape[0] != 1)))) {
    fail(Status::value, "start has shape ", shape_text(first.shape), " and extent has ",
         shape_text(size.shape), "; expected (k,), (B, k) or (B, n, k), where k is ", axis_count,
         " and x has shape ", shape_text(result.shape));
  }
  if (!fill.broadcasts_to(result.shape) || !can_convert(fill.dtype, result.dtype)) {
    fail(Status::value, "value has shape ", shape_text(fill.shape), " and dtype ",
         fill.dtype.name(), ", which do not fit x");
  }
  AxisList columns(result.rank(), -1);
  if (axis_count > 0) require_pointer(axes, "axes");
  for (int column = 0; column < axis_count; ++column) {
    const int axis = checked_axis(axes[column], result.rank());
    if (columns[axis] >= 0 || (has_batch && axis == 0))
      fail(Status::value, "axis ", axis, " is repeated, or is the batch");
    columns[axis] = column;
  }
  const Shape boxes{has_batch ? result.shape[0] : 1, first.rank() == 3 ? first.shape[1] : 1,
                    axis_count};
  const auto make = [=](const std::vector<ArrayLayout>& adapted) {
    if (boxes[1] == 0) return starting_from(EraseLayout::kX, adapted, nullptr);
    const auto after_copy = [=](KernelPointer kernel) {
      return starting_from(EraseLayout::kX, adapted, std::move(kernel));
    };
    return on_both(
        erase_layout(adapted, columns, boxes, has_batch),
        [=](const EraseLayout& own) { return after_copy(cpu::plan_erase(own)); },
        [=](const auto& own) {
          return cuda::plan_copying_erase(own, after_copy(cuda::plan_erase(own)));
        });
  };
  return std::make_unique<TypedPlan>("erase", operands, make);
}

const RecordReader kEraseReader("erase", [](Record& record) {
  const pyops_layout* layouts[5];
  for (auto& layout : layouts) layout = record.layout();
  const auto axes = record.table<int32_t>();
  if (axes.count > PYOPS_MAX_RANK) record.fail_at("has too many axes");
  return plan_erase(layouts[0], layouts[1], layouts[2], layouts[3], layouts[4], axes.data,
                    axes.count);
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_erase_plan(const pyops_layout* x, const pyops_layout* start,
                              const pyops_layout* extent, const pyops_layout* value,
                              const pyops_layout* out, const int32_t* axes, int32_t axis_count,
                              pyops_plan** plan) {
  return create_plan(plan,
                     [&] { return plan_erase(x, start, extent, value, out, axes, axis_count); });
}

pyops_status pyops_erase_run(const pyops_plan* plan, const void* x, const void* start,
                             const void* extent, const void* value, void* out,
                             const pyops_context* context) {
  return TypedPlan::run_for_c(
      plan, "erase",
      {{"x", x}, {"start", start}, {"extent", extent}, {"value", value}, {"out", out}}, context);
}

pyops_status pyops_erase(const pyops_layout* x_layout, const pyops_layout* start_layout,
                         const pyops_layout* extent_layout, const pyops_layout* value_layout,
                         const pyops_layout* out_layout, const int32_t* axes, int32_t axis_count,
                         const void* x, const void* start, const void* extent, const void* value,
                         void* out, const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_erase_plan(x_layout, start_layout, extent_layout, value_layout, out_layout,
                                axes, axis_count, plan);
      },
      [&](auto plan) { return pyops_erase_run(plan, x, start, extent, value, out, context); });
}

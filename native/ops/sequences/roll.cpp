// roll: validation, the plan and the C functions.

#include <algorithm>
#include <numeric>

#include "ops/record.h"
#include "ops/sequences/kernels.h"
#include "ops/sequences/lengths.h"

namespace pyops {
namespace {

constexpr int64_t kLeastFlatLineBytes = 64;

// Along the axis that is innermost in memory.
int64_t line_bytes(const ArrayLayout& layout) {
  int64_t bytes = 0;
  for (const int k : layout.memory_order()) {
    if (layout.shape[k] > 1) bytes = layout.shape[k] * layout.dtype.size;
  }
  return bytes;
}

// The axis of each column of the shifts. A flat roll has one column for all its axes.
AxisList checked_axes(const pyops_roll_options& options, int rank) {
  if (options.axis_count < 0 || options.axis_count > PYOPS_MAX_RANK) {
    fail(Status::value, "options.axis_count is ", options.axis_count, "; expected 0 to ",
         PYOPS_MAX_RANK);
  }
  if (options.axis_count > 0) require_pointer(options.axes, "options.axes");
  AxisList axes;
  for (int k = 0; k < options.axis_count; ++k) {
    axes.push_back(checked_axis(options.axes[k], rank));
    if (options.flat && k > 0 && axes[k] <= axes[k - 1]) {
      fail(Status::value, "the axes of a flat roll must rise");
    }
  }
  return axes;
}

// Gives a kernel the shifts that the plan keeps.
class KeptShifts final : public Kernel {
 public:
  KeptShifts(KernelPointer kernel, Shape shifts)
      : kernel_(std::move(kernel)), shifts_(std::move(shifts)) {}

  void run(char* const* given, const Context& context) const override {
    const auto shifts = reinterpret_cast<const char*>(shifts_.data());
    char* const operands[] = {given[0], given[1], const_cast<char*>(shifts)};
    kernel_->run(operands, context);
  }

 private:
  KernelPointer kernel_;
  Shape shifts_;
};

// `shift` has the shape (k,) or (B, k).
SequenceLayout roll_layout(const ArrayLayout& out, const ArrayLayout& x, const ArrayLayout& shift,
                           const AxisList& rolled, const pyops_roll_options& given) {
  SequenceLayout layout{};
  layout.rule = SequenceRule::roll;
  layout.source = x.span();
  SequenceRuleOptions& options = layout.options;
  options.lengths.values = sample_integers(shift);
  options.column_stride = shift.strides.back();
  options.rolls_back = given.backwards != 0;
  options.shifts_on_host = shift.by_value;
  std::vector<SequenceAxis> axes = matching_axes(out, x);
  if (shift.rank() == 2 && shift.strides[0] != 0) {
    axes[0].is_batch = true, axes[0].sample_step = shift.strides[0];
  }
  if (given.flat) options.flat_cells = 1;
  for (int k = rolled.size() - 1; k >= 0; --k) {
    SequenceAxis& axis = axes[rolled[k]];
    axis.columns |= uint64_t{1} << (given.flat ? 0 : k);
    if (given.flat)
      axis.weight = std::exchange(options.flat_cells, options.flat_cells * axis.extent);
  }
  layout.set_axes(std::move(axes), out.dtype.size);
  return layout;
}

PlanPointer plan_roll(const pyops_layout* x, const pyops_layout* shift, const pyops_layout* out,
                      const pyops_roll_options* given) {
  require_options(given, "pyops_roll_options");
  const pyops_roll_options options = *given;
  std::vector<Operand> operands = moved_operands(out, x, "x");
  require_same_shape(operands[0], operands[1]);
  const Shape shape = operands[0].layout.shape;
  const AxisList axes = checked_axes(options, shape.size());
  Shape columns{options.flat ? 1 : options.axis_count};
  Shape kept;
  if (shift == nullptr) {
    if (columns[0] > 0) require_pointer(options.shifts, "options.shifts");
    kept.assign(options.shifts, options.shifts + columns[0]);
  } else {
    if (options.shifts != nullptr) fail(Status::value, "there is both a shift and options.shifts");
    const ArrayLayout& own = operands.emplace_back(integer_operand(shift, "shift")).layout;
    if (own.rank() == 2 && !shape.empty()) columns.insert(columns.begin(), shape[0]);
    if (!own.broadcasts_to(columns)) {
      fail(Status::value, "shift has shape ", shape_text(own.shape),
           ", which does not broadcast to ", shape_text(columns));
    }
    if (own.rank() == 2 && std::count(axes.begin(), axes.end(), 0) > 0) {
      fail(Status::value, "axis 0 holds the samples, and cannot be rolled by a shift for each");
    }
  }
  const auto make = [=](const std::vector<ArrayLayout>& adapted) -> KernelPointer {
    const bool keeps = adapted.size() == 2;
    ArrayLayout shifts = keeps ? ArrayLayout{dtype_of<int64_t>(), columns, {sizeof(int64_t)}}
                               : adapted[2].broadcast(columns);
    shifts.by_value = keeps || adapted[2].by_value;
    KernelPointer kernel =
        sequence_kernel(roll_layout(adapted[0], adapted[1], shifts, axes, options));
    return keeps ? std::make_unique<KeptShifts>(std::move(kernel), kept) : std::move(kernel);
  };
  // A flat roll finds the source of each line anew, so short lines are first put in C's order.
  Arrangement arrangement;
  if (options.flat && line_bytes(operands[0].layout) < kLeastFlatLineBytes) {
    arrangement.order.resize(shape.size());
    std::iota(arrangement.order.begin(), arrangement.order.end(), 0);
  }
  return std::make_unique<TypedPlan>("roll", operands, make, false, arrangement);
}

const RecordReader kRollReader("roll", [](Record& record) {
  const auto x = record.layout();
  const auto shift = record.layout();
  const auto out = record.layout();
  pyops_roll_options options{};
  options.size = sizeof options;
  const auto axes = record.table<int32_t>();
  options.axes = axes.data;
  options.axis_count = std::min<int64_t>(axes.count, INT32_MAX);
  options.flat = record.integer32();
  options.backwards = record.integer32();
  options.shifts = record.entries<int64_t>(options.flat ? 1 : axes.count);
  return plan_roll(x, shift, out, &options);
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_roll_plan(const pyops_layout* x, const pyops_layout* shift,
                             const pyops_layout* out, const pyops_roll_options* options,
                             pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_roll(x, shift, out, options); });
}

pyops_status pyops_roll_run(const pyops_plan* plan, const void* x, const void* shift, void* out,
                            const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "roll", {{"x", x}, {"shift", shift}, {"out", out}}, context);
}

pyops_status pyops_roll(const pyops_layout* x_layout, const pyops_layout* shift_layout,
                        const pyops_layout* out_layout, const pyops_roll_options* options,
                        const void* x, const void* shift, void* out, const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) { return pyops_roll_plan(x_layout, shift_layout, out_layout, options, plan); },
      [&](auto plan) { return pyops_roll_run(plan, x, shift, out, context); });
}

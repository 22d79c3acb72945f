// scatter and segment_reduce: validation, the plans and the C functions.

#include <algorithm>

#include "ops/index_sample/kernels.h"
#include "ops/record.h"
#include "ops/reductions.h"
#include "ops/sequences/lengths.h"

namespace pyops {
namespace {

using Layouts = std::vector<ArrayLayout>;

// The result and the values.
std::vector<Operand> reduced_operands(const pyops_layout* values, const pyops_layout* out,
                                      int32_t reduce) {
  const ArrayLayout result = checked_layout(out, "out"), terms = checked_layout(values, "values");
  if (!can_convert(terms.dtype, result.dtype)) {
    fail(Status::type, "values has dtype ", terms.dtype.name(), ", but out has ",
         result.dtype.name());
  }
  const DType dtype = reduce == PYOPS_REDUCE_LAST ? result.dtype : result.dtype.native();
  return {{"out", result, dtype, Operand::result}, {"values", terms, dtype}};
}

PlanPointer plan_scatter(const pyops_layout* values, const pyops_layout* index,
                         const pyops_layout* into, const pyops_layout* out,
                         const pyops_index_options* given, int32_t reduce) {
  std::vector<Operand> operands = reduced_operands(values, out, reduce);
  const Reduction reduction =
      checked_reduction(reduce, operands[1].wanted, "values", into != nullptr);
  operands.push_back(index_operand(index));
  if (into != nullptr) operands.push_back(starting_operand("into", into, operands[0]));
  const IndexOptions options = checked_index_options(given, operands[0], operands[2], operands[1]);
  const bool checks =
      checks_unused(options, operands[0].layout, operands[2].layout, operands[1].layout);
  const auto make = [=](const Layouts& adapted) {
    KernelPointer kernel = scattering_kernel(adapted, options, checks, reduction);
    return reduction.keeps ? starting_from(3, adapted, std::move(kernel)) : std::move(kernel);
  };
  // A copy in another order would cost as much as all of `into`.
  return std::make_unique<TypedPlan>(
      "scatter", operands, make, checks,
      into ? Arrangement{} : index_arrangement(options, operands[0], operands[2]));
}

PlanPointer plan_segments(const pyops_layout* values, const pyops_layout* lengths,
                          const pyops_layout* out, const pyops_sequence_options* given,
                          int32_t reduce) {
  if (given != nullptr) require_options(given, "pyops_sequence_options");
  const bool are_offsets = given && given->has_offsets, checks = !given || !given->unchecked;
  std::vector<Operand> operands = reduced_operands(values, out, reduce);
  const Reduction reduction = checked_reduction(reduce, operands[1].wanted, "values", false);
  if (reduction.how == Reduce::last) fail(Status::value, "segment_reduce has no reduction 'last'");
  operands.push_back(integer_operand(lengths, "lengths"));
  const Shape &rows = operands[0].layout.shape, &cells = operands[1].layout.shape;
  if (rows.empty() || rows.size() != cells.size() ||
      !std::equal(rows.begin() + 1, rows.end(), cells.begin() + 1) ||
      operands[2].layout.shape != Shape{rows[0] + are_offsets}) {
    fail(Status::value, "shapes do not fit: values ", shape_text(cells), ", lengths ",
         shape_text(operands[2].layout.shape), ", out ", shape_text(rows));
  }
  const auto make = [=](const Layouts& adapted) {
    const int64_t samples = adapted[0].shape[0];
    const Lengths segments{sample_integers(adapted[2]), adapted[2].strides[0], samples,
                           Lengths::kUnlimited,         adapted[1].shape[0],   are_offsets};
    const IndexOptions options{
        0, {samples, 0, 0, false, sizeof(int64_t), IndexMode::fill, true}, true};
    return with_checked_lengths(scattering_kernel(adapted, options, false, reduction, segments),
                                {checks ? LengthCheck::always : LengthCheck::never, segments,
                                 adapted[2], 2, "packed values"});
  };
  return std::make_unique<TypedPlan>("segment_reduce", operands, make, checks);
}

const RecordReader kScatterReader("scatter", [](Record& record) {
  const pyops_layout* layouts[4];
  for (auto& layout : layouts) layout = record.layout();
  const auto options = record.options<pyops_index_options>();
  return plan_scatter(layouts[0], layouts[1], layouts[2], layouts[3], options, record.integer32());
});

const RecordReader kSegmentReader("segment_reduce", [](Record& record) {
  const pyops_layout* layouts[3];
  for (auto& layout : layouts) layout = record.layout();
  const auto options = record.options<pyops_sequence_options>();
  return plan_segments(layouts[0], layouts[1], layouts[2], options, record.integer32());
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_scatter_plan(const pyops_layout* values, const pyops_layout* index,
                                const pyops_layout* into, const pyops_layout* out,
                                const pyops_index_options* options, int32_t reduce,
                                pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_scatter(values, index, into, out, options, reduce); });
}

pyops_status pyops_scatter_run(const pyops_plan* plan, const void* values, const void* index,
                               const void* into, void* out, const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "scatter",
                              {{"values", values}, {"index", index}, {"into", into}, {"out", out}},
                              context);
}

pyops_status pyops_scatter(const pyops_layout* values_layout, const pyops_layout* index_layout,
                           const pyops_layout* into_layout, const pyops_layout* out_layout,
                           const pyops_index_options* options, int32_t reduce, const void* values,
                           const void* index, const void* into, void* out,
                           const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_scatter_plan(values_layout, index_layout, into_layout, out_layout, options,
                                  reduce, plan);
      },
      [&](auto plan) { return pyops_scatter_run(plan, values, index, into, out, context); });
}

pyops_status pyops_segment_reduce_plan(const pyops_layout* values, const pyops_layout* lengths,
                                       const pyops_layout* out,
                                       const pyops_sequence_options* options, int32_t reduce,
                                       pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_segments(values, lengths, out, options, reduce); });
}

pyops_status pyops_segment_reduce_run(const pyops_plan* plan, const void* values,
                                      const void* lengths, void* out,
                                      const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "segment_reduce",
                              {{"values", values}, {"lengths", lengths}, {"out", out}}, context);
}

pyops_status pyops_segment_reduce(const pyops_layout* values_layout,
                                  const pyops_layout* lengths_layout,
                                  const pyops_layout* out_layout,
                                  const pyops_sequence_options* options, int32_t reduce,
                                  const void* values, const void* lengths, void* out,
                                  const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_segment_reduce_plan(values_layout, lengths_layout, out_layout, options, reduce,
                                         plan);
      },
      [&](auto plan) { return pyops_segment_reduce_run(plan, values, lengths, out, context); });
}

// stitch: validation, the plan and the C functions.

#include "cpu/stitch/stitch.h"

#include "cuda/stitch/stitch.h"
#include "ops/back_ends.h"
#include "ops/record.h"
#include "ops/reductions.h"
#include "ops/sequences/lengths.h"
#include "ops/value_checks.h"

namespace pyops {
namespace {

// What the options say, and where the operands that may be left out are.
struct Stitching {
  Reduction reduction;
  AxisList columns;  // of each axis; -1 if it is not stitched
  bool has_batch, checks;
  int samples = -1, weight = -1, into = -1;
};

StitchLayout stitch_layout(const std::vector<ArrayLayout>& layouts, const Stitching& own) {
  const DType part = reduced_part(own.reduction, layouts[0].dtype);
  const int64_t parts = layouts[0].dtype.size / part.size;
  const ArrayLayout out = layouts[0].split(part, parts), tiles = layouts[1].split(part, parts),
                    &start = layouts[2];
  const Shape weight =
      own.weight < 0
          ? Shape(out.rank())
          : layouts[own.weight].split(layouts[own.weight].dtype, 1).broadcast(tiles.shape).strides;
  StitchLayout layout{{}, own.reduction, own.weight >= 0, own.weight};
  CropLayout& crop = layout.crop;
  CropCall& call = crop.call;
  crop.gradient = true;
  call.source_dtype = call.window_dtype = part;
  call.source_count = own.has_batch ? out.shape[0] : 1;
  call.window_count = tiles.count() == 0 ? 0 : own.has_batch ? tiles.shape[0] : 1;
  if (own.has_batch) {
    call.source_step = out.strides[0], call.window_step = tiles.strides[0];
    call.start.window_step = start.strides[0], call.std.window_step = weight[0];
  }
  call.start.dtype = start.dtype, call.start.column_step = start.strides.back();
  call.picks = own.samples >= 0;
  if (call.picks)
    call.samples.dtype = layouts[own.samples].dtype,
    call.samples.window_step = layouts[own.samples].strides[0];
  for (int k = own.has_batch; k < out.rank(); ++k) {
    const int16_t column = k < layouts[0].rank() ? own.columns[k] : -1;
    crop.axes.push_back({tiles.shape[k], out.shape[k], out.strides[k], tiles.strides[k], 0, 0,
                         weight[k], column, -1, Mode::constant});
  }
  crop.simplify();
  if (crop.rank() > layout.kMostAxes)
    fail(Status::unsupported, "the tiles have more than ", layout.kMostAxes,
         " axes that cannot be merged");
  return layout;
}

PlanPointer plan_stitch(const pyops_layout* given_tiles, const pyops_layout* given_start,
                        const pyops_layout* given_out, const pyops_stitch_options* options) {
  require_options(options, "pyops_stitch_options");
  const ArrayLayout out = checked_layout(given_out, "out"),
                    tiles = checked_layout(given_tiles, "tiles");
  const DType dtype = options->reduce == PYOPS_REDUCE_LAST ? out.dtype : out.dtype.native();
  std::vector<Operand> operands{{"out", out, dtype, Operand::result},
                                {"tiles", tiles, dtype},
                                integer_operand(given_start, "start")};
  const ArrayLayout start = operands[2].layout;
  Stitching own{checked_reduction(options->reduce, dtype, "tiles", options->into != nullptr),
                AxisList(out.rank(), -1), start.rank() == 2,
                options->samples && options->clamp_samples == 0};
  if (own.reduction.is_extreme() || !can_convert(tiles.dtype, dtype)) {
    fail(Status::type,
         "stitch takes a sum of numbers, a mean or the last, of tiles that convert to the dtype of "
         "out");
  }
  const int count = options->axis_count;
  if (count < 1 || count > StitchLayout::kMostStitched) {
    fail(count < 1 ? Status::value : Status::unsupported, "there are ", count,
         " axes to stitch; expected 1 to ", StitchLayout::kMostStitched);
  }
  require_pointer(options->axes, "options.axes");
  for (int column = 0; column < count; ++column) {
    const int axis = checked_axis(options->axes[column], out.rank());
    if (own.columns[axis] >= 0 || (own.has_batch && axis == 0))
      fail(Status::value, "axis ", axis, " is repeated, or is the batch");
    own.columns[axis] = column;
  }
  bool fits = tiles.rank() == out.rank() &&
              start.shape == (own.has_batch ? Shape{tiles.shape[0], count} : Shape{count});
  for (int k = own.has_batch; fits && k < out.rank(); ++k)
    fits = own.columns[k] >= 0 || tiles.shape[k] == out.shape[k];
  if (fits && own.has_batch && !options->samples)
    fits = out.shape[0] == 1 || out.shape[0] == tiles.shape[0];
  if (!fits) {
    fail(Status::value, "shapes do not fit: tiles ", shape_text(tiles.shape), ", start ",
         shape_text(start.shape), ", out ", shape_text(out.shape));
  }
  const auto add = [&](Operand operand) {
    return operands.push_back(operand), int(operands.size()) - 1;
  };
  if (options->samples) {
    own.samples = add(integer_operand(options->samples, "samples"));
    if (!own.has_batch || operands.back().layout.shape != Shape{tiles.shape[0]})
      fail(Status::value, "samples needs one integer for each tile");
  }
  if (options->weight) {
    const ArrayLayout weight = checked_layout(options->weight, "weight");
    own.weight = add({"weight", weight, {Kind::real, false, dtype.real_part().sum_size()}});
    if (weight.by_value || !weight.broadcasts_to(tiles.shape) ||
        !can_convert(weight.dtype, operands.back().wanted) || !dtype.real_part().is_float() ||
        own.reduction.how == Reduce::last) {
      fail(Status::value,
           "weight has to be an array of reals that broadcasts to the tiles, for a sum or a mean "
           "of floats");
    }
  }
  if (options->into) own.into = add(starting_operand("into", options->into, operands[0]));

  const auto make = [own](const std::vector<ArrayLayout>& adapted) {
    KernelPointer kernel;
    if (!adapted[0].span().empty()) {
      kernel = on_both(stitch_layout(adapted, own), cpu::plan_stitch,
                       [](const auto& layout) { return cuda::plan_stitch(layout); });
    }
    if (own.into >= 0) kernel = starting_from(own.into, adapted, std::move(kernel));
    return own.checks ? checking_samples(std::move(kernel), own.samples, adapted[own.samples],
                                         adapted[0].shape[0])
                      : std::move(kernel);
  };
  return std::make_unique<TypedPlan>("stitch", operands, make, own.checks);
}

const RecordReader kStitchReader("stitch", [](Record& record) {
  const auto tiles = record.layout();
  const auto start = record.layout();
  const auto out = record.layout();
  const auto axes = record.table<int32_t>();
  if (axes.count > PYOPS_MAX_RANK) record.fail_at("has too many axes");
  pyops_stitch_options options{
      sizeof options, int32_t(axes.count), axes.data, nullptr, nullptr, nullptr, 0, 0};
  for (auto field : {&options.samples, &options.weight, &options.into}) *field = record.layout();
  for (auto field : {&options.reduce, &options.clamp_samples}) *field = record.integer32();
  return plan_stitch(tiles, start, out, &options);
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_stitch_plan(const pyops_layout* tiles, const pyops_layout* start,
                               const pyops_layout* out, const pyops_stitch_options* options,
                               pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_stitch(tiles, start, out, options); });
}

pyops_status pyops_stitch_run(const pyops_plan* plan, const void* tiles,
                              const pyops_stitch_data* data, void* out,
                              const pyops_context* context) {
  if (const pyops_status status = guard([&] { require_pointer(data, "data"); })) return status;
  return TypedPlan::run_for_c(plan, "stitch",
                              {{"tiles", tiles},
                               {"start", data->start},
                               {"samples", data->samples},
                               {"weight", data->weight},
                               {"into", data->into},
                               {"out", out}},
                              context);
}

pyops_status pyops_stitch(const pyops_layout* tiles_layout, const pyops_layout* start_layout,
                          const pyops_layout* out_layout, const pyops_stitch_options* options,
                          const void* tiles, const pyops_stitch_data* data, void* out,
                          const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_stitch_plan(tiles_layout, start_layout, out_layout, options, plan);
      },
      [&](auto plan) { return pyops_stitch_run(plan, tiles, data, out, context); });
}

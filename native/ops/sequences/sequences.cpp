// pack, unpack, sequence_mask and the flip by lengths: validation, the plans and the C functions.

#include <algorithm>

#include "ops/record.h"
#include "ops/sequences/kernels.h"
#include "ops/sequences/lengths.h"

namespace pyops {
namespace {

using Layouts = std::vector<ArrayLayout>;

pyops_sequence_options checked_options(const pyops_sequence_options* given) {
  if (given == nullptr) return {};
  require_options(given, "pyops_sequence_options");
  if (given->mode < PYOPS_MODE_CONSTANT || given->mode > PYOPS_MODE_WRAP) {
    fail(Status::value, "options.mode is ", given->mode, "; expected an index mode");
  }
  return *given;
}

Operand lengths_operand(const pyops_layout* layout, const char* name) {
  Operand operand = integer_operand(layout, name);
  if (operand.layout.by_value) fail(Status::value, name, " cannot be a scalar");
  operand.name = "lengths";
  return operand;
}

LengthCheck::When when_checked(bool unchecked) {
  return unchecked ? LengthCheck::never : LengthCheck::always;
}

// Whether a plan with nothing to write still has lengths to look at.
bool checks_any(bool unchecked, const Operand& lengths) {
  return !unchecked && lengths.layout.count() > 0;
}

// What pack and unpack both make of their two arrays and their lengths.
struct Ragged {
  ArrayLayout padded;
  ArrayLayout packed;
  SequenceLayout layout{};
  LengthCheck check;

  Ragged(SequenceRule rule, const Layouts& adapted, const pyops_sequence_options& given)
      : padded(adapted[rule == SequenceRule::pack]), packed(adapted[rule != SequenceRule::pack]) {
    const bool packs = rule == SequenceRule::pack;
    layout.rule = rule;
    layout.source = adapted[1].span();
    SequenceRuleOptions& options = layout.options;
    options.padded = padded.shape[1];
    options.lengths = {sample_integers(adapted[2]),
                       adapted[2].strides[0],
                       padded.shape[0],
                       given.trims ? Lengths::kUnlimited : options.padded,
                       packed.shape[0],
                       given.has_offsets != 0};
    options.sample_stride = packs ? padded.strides[0] : 0;
    options.time_stride = packs ? padded.strides[1] : packed.strides[0];
    options.mode = static_cast<Mode>(given.mode);
    options.pads_before = given.pads_before != 0;
    check = {when_checked(given.unchecked), options.lengths, adapted[2], 2,
             packs ? "cells of total" : "packed values"};
  }
};

void require_ragged(const Operand& padded, const Operand& packed, const Operand& lengths,
                    bool has_offsets) {
  const Shape& rows = padded.layout.shape;
  const Shape& cells = packed.layout.shape;
  if (cells.empty() || rows.size() != cells.size() + 1 ||
      !std::equal(cells.begin() + 1, cells.end(), rows.begin() + 2)) {
    fail(Status::value, padded.name, " has shape ", shape_text(rows), " and ", packed.name, " has ",
         shape_text(cells), "; expected (B, L, ...) and (total, ...)");
  }
  const Shape expected{rows[0] + has_offsets};
  if (lengths.layout.shape != expected) {
    fail(Status::value, has_offsets ? "offsets" : "lengths", " has shape ",
         shape_text(lengths.layout.shape), "; expected ", shape_text(expected));
  }
}

PlanPointer plan_pack(const pyops_layout* x, const pyops_layout* lengths, const pyops_layout* out,
                      const pyops_sequence_options* given) {
  const pyops_sequence_options options = checked_options(given);
  std::vector<Operand> operands = moved_operands(out, x, "x");
  operands.push_back(lengths_operand(lengths, options.has_offsets ? "offsets" : "lengths"));
  require_ragged(operands[1], operands[0], operands[2], options.has_offsets);
  DType summed;
  if (options.mode != PYOPS_MODE_CONSTANT) {
    const DType dtype = operands[0].wanted = operands[1].wanted = operands[0].wanted.native();
    summed = dtype.real_part();
    if (!summed.is_float()) {
      fail(Status::type, "x has dtype ", dtype.name(), "; a sum needs floats or complex numbers");
    }
  }
  const auto make = [=](const Layouts& adapted) {
    Ragged ragged(SequenceRule::pack, adapted, options);
    const ArrayLayout& result = ragged.packed;
    if (result.span().empty()) return with_checked_lengths(nullptr, ragged.check);
    std::vector<SequenceAxis> axes{{result.shape[0], result.strides[0]}};
    axes[0].is_time = true;
    for (int k = 1; k < result.rank(); ++k) {
      axes.push_back({result.shape[k], result.strides[k], ragged.padded.strides[k + 1]});
    }
    ragged.layout.set_axes(axes, result.dtype.size);
    return with_checked_lengths(sequence_kernel(ragged.layout, summed), ragged.check);
  };
  return std::make_unique<TypedPlan>("pack", operands, make,
                                     checks_any(options.unchecked, operands[2]));
}

PlanPointer plan_unpack(const pyops_layout* values, const pyops_layout* lengths,
                        const pyops_layout* constant, const pyops_layout* out,
                        const pyops_sequence_options* given) {
  const pyops_sequence_options options = checked_options(given);
  std::vector<Operand> operands = moved_operands(out, values, "values");
  operands.push_back(lengths_operand(lengths, options.has_offsets ? "offsets" : "lengths"));
  require_ragged(operands[0], operands[1], operands[2], options.has_offsets);
  if (constant != nullptr) {
    const ArrayLayout fill = checked_layout(constant, "constant");
    const ArrayLayout result = operands[0].layout;
    if (fill.dtype != result.dtype) {
      fail(Status::type, "constant has dtype ", fill.dtype.name(), ", but out has ",
           result.dtype.name());
    }
    if (!fill.broadcasts_to(result.shape)) {
      fail(Status::value, "constant has shape ", shape_text(fill.shape),
           ", which does not broadcast to the result's shape ", shape_text(result.shape));
    }
    operands.push_back({"constant", fill, fill.dtype});
  }
  const auto make = [=](const Layouts& adapted) {
    Ragged ragged(SequenceRule::unpack, adapted, options);
    const ArrayLayout& result = ragged.padded;
    if (result.span().empty()) return with_checked_lengths(nullptr, ragged.check);
    ragged.layout.fill_is_array = adapted.size() > 3 && !adapted[3].by_value;
    const Shape fill_strides = ragged.layout.fill_is_array
                                   ? adapted[3].broadcast(result.shape).strides
                                   : Shape(result.rank());
    std::vector<SequenceAxis> axes;
    for (int k = 0; k < result.rank(); ++k) {
      axes.push_back({result.shape[k], result.strides[k], k < 2 ? 0 : ragged.packed.strides[k - 1],
                      fill_strides[k]});
    }
    axes[0].sample_step = 1;
    axes[0].is_batch = axes[1].is_time = true;
    ragged.layout.set_axes(axes, result.dtype.size);
    return with_checked_lengths(sequence_kernel(ragged.layout), ragged.check);
  };
  return std::make_unique<TypedPlan>("unpack", operands, make,
                                     checks_any(options.unchecked, operands[2]));
}

// The layout of a mask or a flip, whose `axes` have their samples' steps.
KernelPointer kernel_by_lengths(SequenceRule rule, const Layouts& adapted,
                                std::vector<SequenceAxis> axes, int time_axis,
                                const SequenceRuleOptions& options) {
  if (adapted[0].span().empty()) return nullptr;
  SequenceLayout layout{};
  layout.rule = rule;
  layout.options = options;
  layout.options.padded = axes[time_axis].extent;
  layout.options.time_stride = std::exchange(axes[time_axis].in_stride, 0);
  layout.source = adapted[1].span();
  axes[time_axis].is_time = true;
  layout.set_axes(std::move(axes), adapted[0].dtype.size);
  return sequence_kernel(std::move(layout));
}

PlanPointer plan_mask(const pyops_layout* lengths, const pyops_layout* out,
                      const pyops_sequence_options* given) {
  const pyops_sequence_options options = checked_options(given);
  const ArrayLayout result = checked_layout(out, "out");
  if (result.dtype.kind != Kind::boolean) {
    fail(Status::type, "out has dtype ", result.dtype.name(), "; expected bool");
  }
  if (options.mode != PYOPS_MODE_CONSTANT || options.has_offsets) {
    fail(Status::value, "a mask takes neither a mode nor offsets");
  }
  const Operand own = lengths_operand(lengths, "lengths");
  const Shape& batch = own.layout.shape;
  if (result.rank() != own.layout.rank() + 1 ||
      !std::equal(batch.begin(), batch.end(), result.shape.begin())) {
    fail(Status::value, "out has shape ", shape_text(result.shape), "; expected that of lengths, ",
         shape_text(batch), ", and one more axis");
  }
  const auto make = [=](const Layouts& adapted) {
    const int time_axis = adapted[1].rank();
    std::vector<SequenceAxis> axes;
    for (int k = 0; k <= time_axis; ++k) {
      SequenceAxis& axis =
          axes.emplace_back(SequenceAxis{adapted[0].shape[k], adapted[0].strides[k]});
      axis.is_batch = k < time_axis;
      if (axis.is_batch) axis.sample_step = adapted[1].strides[k];
    }
    SequenceRuleOptions rule;
    rule.lengths.values = sample_integers(adapted[1]);
    rule.pads_before = options.pads_before != 0;
    return with_checked_lengths(
        kernel_by_lengths(SequenceRule::mask, adapted, axes, time_axis, rule),
        {options.unchecked ? LengthCheck::if_on_host : LengthCheck::always, rule.lengths,
         adapted[1], 1, ""});
  };
  const std::vector<Operand> operands{{"out", result, result.dtype, Operand::result}, own};
  return std::make_unique<TypedPlan>("sequence_mask", operands, make, checks_any(false, own));
}

PlanPointer plan_flip(const pyops_layout* x, const pyops_layout* lengths, const pyops_layout* out,
                      const pyops_flip_options* given) {
  require_options(given, "pyops_flip_options");
  std::vector<Operand> operands = moved_operands(out, x, "x");
  require_same_shape(operands[0], operands[1]);
  operands.push_back(lengths_operand(lengths, "lengths"));
  const Shape shape = operands[0].layout.shape;
  const int time_axis = checked_axis(given->axis, shape.size());
  const int batch_axis = checked_axis(given->batch_axis, shape.size());
  if (time_axis == batch_axis) fail(Status::value, "axis and batch_axis are both ", time_axis);
  const int outer = std::clamp(operands[2].layout.rank() - 1, 0, std::min(time_axis, batch_axis));
  Shape expected(shape.begin(), shape.begin() + outer);
  expected.push_back(shape[batch_axis]);
  if (operands[2].layout.shape != expected) {
    fail(Status::value, "lengths has shape ", shape_text(operands[2].layout.shape), "; expected ",
         shape_text(expected));
  }
  const auto make = [=, unchecked = given->unchecked](const Layouts& adapted) {
    std::vector<SequenceAxis> axes = matching_axes(adapted[0], adapted[1]);
    for (int k = 0; k <= outer; ++k) {
      SequenceAxis& axis = axes[k < outer ? k : batch_axis];
      axis.is_batch = true, axis.sample_step = adapted[2].strides[k];
    }
    SequenceRuleOptions rule;
    rule.lengths.values = sample_integers(adapted[2]);
    rule.lengths.longest = shape[time_axis];
    return with_checked_lengths(
        kernel_by_lengths(SequenceRule::flip, adapted, axes, time_axis, rule),
        {when_checked(unchecked), rule.lengths, adapted[2], 2, ""});
  };
  return std::make_unique<TypedPlan>("flip_by_lengths", operands, make,
                                     checks_any(given->unchecked, operands[2]));
}

const RecordReader kPackReader("pack", [](Record& record) {
  const auto x = record.layout();
  const auto lengths = record.layout();
  const auto out = record.layout();
  return plan_pack(x, lengths, out, record.options<pyops_sequence_options>());
});

const RecordReader kUnpackReader("unpack", [](Record& record) {
  const auto values = record.layout();
  const auto lengths = record.layout();
  const auto constant = record.layout();
  const auto out = record.layout();
  return plan_unpack(values, lengths, constant, out, record.options<pyops_sequence_options>());
});

const RecordReader kMaskReader("sequence_mask", [](Record& record) {
  const auto lengths = record.layout();
  const auto out = record.layout();
  return plan_mask(lengths, out, record.options<pyops_sequence_options>());
});

const RecordReader kFlipReader("flip_by_lengths", [](Record& record) {
  const auto x = record.layout();
  const auto lengths = record.layout();
  const auto out = record.layout();
  return plan_flip(x, lengths, out, record.options<pyops_flip_options>());
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_pack_plan(const pyops_layout* x, const pyops_layout* lengths,
                             const pyops_layout* out, const pyops_sequence_options* options,
                             pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_pack(x, lengths, out, options); });
}

pyops_status pyops_pack_run(const pyops_plan* plan, const void* x, const void* lengths, void* out,
                            const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "pack", {{"x", x}, {"lengths", lengths}, {"out", out}},
                              context);
}

pyops_status pyops_pack(const pyops_layout* x_layout, const pyops_layout* lengths_layout,
                        const pyops_layout* out_layout, const pyops_sequence_options* options,
                        const void* x, const void* lengths, void* out,
                        const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_pack_plan(x_layout, lengths_layout, out_layout, options, plan);
      },
      [&](auto plan) { return pyops_pack_run(plan, x, lengths, out, context); });
}

pyops_status pyops_unpack_plan(const pyops_layout* values, const pyops_layout* lengths,
                               const pyops_layout* constant, const pyops_layout* out,
                               const pyops_sequence_options* options, pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_unpack(values, lengths, constant, out, options); });
}

pyops_status pyops_unpack_run(const pyops_plan* plan, const void* values, const void* lengths,
                              const void* constant, void* out, const pyops_context* context) {
  return TypedPlan::run_for_c(
      plan, "unpack",
      {{"values", values}, {"lengths", lengths}, {"constant", constant}, {"out", out}}, context);
}

pyops_status pyops_unpack(const pyops_layout* values_layout, const pyops_layout* lengths_layout,
                          const pyops_layout* constant_layout, const pyops_layout* out_layout,
                          const pyops_sequence_options* options, const void* values,
                          const void* lengths, const void* constant, void* out,
                          const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_unpack_plan(values_layout, lengths_layout, constant_layout, out_layout,
                                 options, plan);
      },
      [&](auto plan) { return pyops_unpack_run(plan, values, lengths, constant, out, context); });
}

pyops_status pyops_sequence_mask_plan(const pyops_layout* lengths, const pyops_layout* out,
                                      const pyops_sequence_options* options, pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_mask(lengths, out, options); });
}

pyops_status pyops_sequence_mask_run(const pyops_plan* plan, const void* lengths, void* out,
                                     const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "sequence_mask", {{"lengths", lengths}, {"out", out}}, context);
}

pyops_status pyops_sequence_mask(const pyops_layout* lengths_layout, const pyops_layout* out_layout,
                                 const pyops_sequence_options* options, const void* lengths,
                                 void* out, const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_sequence_mask_plan(lengths_layout, out_layout, options, plan);
      },
      [&](auto plan) { return pyops_sequence_mask_run(plan, lengths, out, context); });
}

pyops_status pyops_flip_by_lengths_plan(const pyops_layout* x, const pyops_layout* lengths,
                                        const pyops_layout* out, const pyops_flip_options* options,
                                        pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_flip(x, lengths, out, options); });
}

pyops_status pyops_flip_by_lengths_run(const pyops_plan* plan, const void* x, const void* lengths,
                                       void* out, const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "flip_by_lengths",
                              {{"x", x}, {"lengths", lengths}, {"out", out}}, context);
}

pyops_status pyops_flip_by_lengths(const pyops_layout* x_layout, const pyops_layout* lengths_layout,
                                   const pyops_layout* out_layout,
                                   const pyops_flip_options* options, const void* x,
                                   const void* lengths, void* out, const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_flip_by_lengths_plan(x_layout, lengths_layout, out_layout, options, plan);
      },
      [&](auto plan) { return pyops_flip_by_lengths_run(plan, x, lengths, out, context); });
}

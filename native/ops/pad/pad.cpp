// The complete pad, and fill_halo: the plans and the C functions.

#include <algorithm>

#include "core/boxes.h"
#include "ops/move.h"
#include "ops/pad/computed.h"
#include "ops/pad/constant.h"
#include "ops/record.h"

namespace pyops {
namespace {

// Its operands are the result, the input unless it works in place, and perhaps the constant.
class IndexPad final : public Kernel {
 public:
  IndexPad(const RemapLayout& layout, bool in_place, const PadConstant& constant,
           const std::vector<char>& side_values)
      : constant_(constant), side_values_(side_values), source_operand_(in_place ? 0 : 1) {
    if (!in_place) copies_.emplace_back(layout);
    if (in_place) {
      for (const RemapLayout& part : halo_remaps(layout)) copies_.emplace_back(part);
    }
    const Shape& constant_strides = constant.strides();
    if (!in_place && side_values.empty() && constant_strides.empty()) return;
    for (const ConstantBox& box : constant_boxes(layout)) {
      const int64_t* const strides = constant_strides.empty() ? nullptr : constant_strides.data();
      boxes_.push_back(
          {Move(box_remap(layout, box, strides)), (2 * box.axis + box.side) * layout.item});
    }
  }

  void run(char* const* operands, const Context& context) const override {
    char* const out = operands[0];
    const char* const given = operands[source_operand_ + 1];
    const char* const fill = constant_.fill(given);
    for (const Move& copy : copies_) copy.run(operands[source_operand_], fill, out, context);
    if (boxes_.empty()) return;
    std::optional<cuda::TemporaryMemory> memory;
    const char* const array = constant_.strides().empty() ? nullptr
                              : constant_.argument()      ? given
                                                          : constant_.kept(context, memory);
    for (const Box& box : boxes_) {
      box.move.run(array, side_values_.empty() ? fill : &side_values_[box.value], out, context);
    }
  }

 private:
  struct Box {
    Move move;
    int64_t value;  // its place in side_values_
  };

  PadConstant constant_;
  std::vector<char> side_values_;
  int source_operand_;
  std::vector<Move> copies_;
  std::vector<Box> boxes_;
};

PlanPointer plan_index_pad(const char* name, const TypedDims& dims,
                           const pyops_pad_options& options, bool in_place) {
  const PadConstant constant(options, dims.out);
  std::vector<char> side_values;
  if (const char* const values = static_cast<const char*>(options.constant_values)) {
    side_values.assign(values, values + 2 * dims.dims.size() * dims.out.dtype.size);
  }
  std::vector<Operand> operands{moved_operand(in_place ? "a" : "out", dims.out, Operand::result)};
  if (!in_place) operands.push_back(moved_operand("x", dims.in, Operand::input));
  if (constant.by_value()) {
    operands.push_back({"constant", *constant.argument(), dims.out.dtype});
  } else if (constant.argument()) {
    operands.push_back(moved_operand("constant", *constant.argument(), Operand::input));
  }
  return std::make_unique<TypedPlan>(name, operands, [=](const auto&) {
    return std::make_unique<IndexPad>(dims.remap(dims.in, dims.out), in_place, constant,
                                      side_values);
  });
}

PlanPointer plan_pad(const TypedDims& dims, const pyops_pad_options& options) {
  const auto computed = [](const pyops_dim_info& dim) { return dim.mode > PYOPS_MODE_WRAP; };
  if (std::none_of(dims.dims.begin(), dims.dims.end(), computed)) {
    return plan_index_pad("pad", dims, options, false);
  }
  const std::vector<SideOptions> sides = checked_side_options(dims, options);
  const DType dtype = dims.in.dtype.native();
  const std::vector<Operand> operands{{"out", dims.out, dtype, Operand::result},
                                      {"x", dims.in, dtype}};
  return std::make_unique<TypedPlan>("pad", operands, [=](const auto& adapted) {
    return computed_pad(dims, dims.remap(adapted[1], adapted[0]), sides);
  });
}

PlanPointer plan_halo(const pyops_dim_info* given, int32_t rank, int32_t dtype,
                      const pyops_pad_options& options) {
  require_dims(given, rank, 0);
  std::vector<pyops_dim_info> dims(given, given + rank);
  for (int k = 0; k < rank; ++k) {
    pyops_dim_info& dim = dims[k];
    dim.in_stride = dim.out_stride;
    if (dim.before < 0 || dim.after < 0 || dim.reversed != 0) {
      fail(Status::value, "axis ", k, " is cropped or reversed, which cannot be done in place");
    }
    if (dim.extent <= 0 && (dim.before > 0 || dim.after > 0)) {
      fail(Status::value, "a halo of (", dim.before, ", ", dim.after, ") leaves axis ", k,
           " no interior");
    }
  }
  return plan_index_pad("fill_halo", {dims.data(), rank, dtype, PYOPS_MODE_WRAP}, options, true);
}

const RecordReader kPadReader("pad", [](Record& record) {
  const auto dims = record.dims();
  const auto dtype = record.integer32();
  const auto options = read_pad_options(record, dims.count, dtype);
  return plan_pad(TypedDims(dims.data, dims.count, dtype, PYOPS_MODE_SYMMETRIC_ODD), options);
});

const RecordReader kFillHaloReader("fill_halo", [](Record& record) {
  const auto dims = record.dims();
  const auto dtype = record.integer32();
  const auto options = read_pad_options(record, dims.count, dtype);
  return plan_halo(dims.data, dims.count, dtype, options);
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_pad_plan(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                            const pyops_pad_options* options, pyops_plan** plan) {
  return create_plan(plan, [&] {
    return plan_pad({dims, rank, dtype, PYOPS_MODE_SYMMETRIC_ODD}, checked_pad_options(options));
  });
}

pyops_status pyops_pad_run(const pyops_plan* plan, const void* x, const void* constant, void* out,
                           const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "pad", {{"x", x}, {"constant", constant}, {"out", out}},
                              context);
}

pyops_status pyops_pad(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                       const pyops_pad_options* options, const void* x, const void* constant,
                       void* out, const pyops_context* context) {
  return plan_and_run([&](auto plan) { return pyops_pad_plan(dims, rank, dtype, options, plan); },
                      [&](auto plan) { return pyops_pad_run(plan, x, constant, out, context); });
}

pyops_status pyops_fill_halo_plan(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                                  const pyops_pad_options* options, pyops_plan** plan) {
  return create_plan(plan,
                     [&] { return plan_halo(dims, rank, dtype, checked_pad_options(options)); });
}

pyops_status pyops_fill_halo_run(const pyops_plan* plan, const void* constant, void* a,
                                 const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "fill_halo", {{"constant", constant}, {"a", a}}, context);
}

pyops_status pyops_fill_halo(const pyops_dim_info* dims, int32_t rank, int32_t dtype,
                             const pyops_pad_options* options, const void* constant, void* a,
                             const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) { return pyops_fill_halo_plan(dims, rank, dtype, options, plan); },
      [&](auto plan) { return pyops_fill_halo_run(plan, constant, a, context); });
}

// Packing by a mask, and the offsets and positions of a ragged batch: the plans and the C
// functions.
//
// A mask gives each cell of the result its slot in the input, and index_sample's kernels move it.

#include "cpu/sequences/places.h"

#include <algorithm>
#include <numeric>

#include "cuda/sequences/places.h"
#include "ops/back_ends.h"
#include "ops/index_sample/kernels.h"
#include "ops/record.h"
#include "ops/sequences/lengths.h"

namespace pyops {
namespace {

using Layouts = std::vector<ArrayLayout>;

KernelPointer places_kernel(const PlacesLayout& layout) {
  return on_both(layout, cpu::plan_places, [](const auto& own) { return cuda::plan_places(own); });
}

Operand mask_operand(const pyops_layout* given) {
  const ArrayLayout mask = checked_layout(given, "mask");
  if (mask.rank() != 2 || !(mask.dtype.is_integer() || mask.dtype.kind == Kind::boolean)) {
    fail(Status::value, "mask has shape ", shape_text(mask.shape), " and dtype ", mask.dtype.name(),
         "; expected (B, L) booleans or integers");
  }
  return {"mask", mask, {Kind::boolean, false, 1}};
}

PlacesLayout by_mask(PlacesLayout::What what, const ArrayLayout& mask, int64_t count,
                     int64_t stride, int64_t total, const char* total_name) {
  PlacesLayout layout{
      what, count,         stride,          {{}, 0, mask.shape[0], Lengths::kUnlimited, total},
      true, mask.shape[1], mask.strides[0], mask.strides[1]};
  if (total < mask.count()) layout.total_name = total_name;
  return layout;
}

// Its operands are the result, the input, the mask and any constant.
struct ByMask final : Kernel {
  KernelPointer places, gather;
  int64_t index_bytes, origin = 0;
  bool has_constant;

  int64_t scratch_size(bool on_cpu) const override {
    return index_bytes + places->scratch_size(on_cpu);
  }

  void run(char* const* operands, const Context& context) const override {
    char* const index = static_cast<char*>(context.scratch);
    Context rest = context;
    rest.scratch = index + index_bytes;
    char* const placed[] = {index, operands[2]};
    places->run(placed, rest);
    char* const gathered[] = {operands[0], operands[1] + origin, index,
                              has_constant ? operands[3] : nullptr};
    if (gather) gather->run(gathered, rest);
  }
};

KernelPointer by_mask_kernel(Layouts layouts, bool packs, bool checks) {
  ArrayLayout &out = layouts[0], &in = layouts[1], &index = layouts[2];
  const int leading = packs ? 1 : 2;
  const int64_t count = packs ? out.shape[0] : index.count();
  PlacesLayout places = by_mask(packs ? PlacesLayout::sources : PlacesLayout::ranks, index, count,
                                sizeof(int64_t), layouts[!packs].shape[0],
                                !checks ? nullptr
                                : packs ? "cells of total"
                                        : "packed values");
  auto kernel = std::make_unique<ByMask>();
  if (packs) {  // whatever their strides, the first two axes are slots of one
    const int64_t unit = std::max<int64_t>(std::gcd(in.strides[0], in.strides[1]), 1);
    const Span span = ArrayLayout{
        {Kind::opaque, false, 1},
        {in.shape[0], in.shape[1]},
        {in.strides[0],
         in.strides[1]}}.span();
    places.first_slot = -span.low / unit, places.row_slots = in.strides[0] / unit,
    places.cell_slots = in.strides[1] / unit;
    kernel->origin = span.low;
    in.shape.erase(in.shape.begin()), in.strides.erase(in.strides.begin());
    in.shape[0] = divide_up(span.size(), unit), in.strides[0] = in.shape[0] > 1 ? unit : 0;
  } else {
    in.shape.insert(in.shape.begin(), 1), in.strides.insert(in.strides.begin(), 0);
  }
  index = {dtype_of<int64_t>(), Shape(out.rank(), 1), Shape(out.rank(), 0)};
  for (int64_t k = leading - 1, stride = sizeof(int64_t); k >= 0; stride *= out.shape[k--]) {
    index.shape[k] = out.shape[k], index.strides[k] = out.shape[k] > 1 ? stride : 0;
  }
  kernel->places = places_kernel(places);
  kernel->index_bytes = rounded_up(count * sizeof(int64_t), 256);
  kernel->has_constant = layouts.size() > 3;
  const IndexRule rule{in.shape[leading - 1], 0, 0, false, sizeof(int64_t), IndexMode::fill, true};
  if (!out.span().empty()) kernel->gather = gathering_kernel(layouts, {leading - 1, rule, true});
  return kernel;
}

PlanPointer plan_by_mask(const pyops_layout* given_in, const pyops_layout* mask,
                         const pyops_layout* constant, const pyops_layout* given_out, bool packs,
                         bool checks) {
  const char* const name = packs ? "x" : "values";
  const ArrayLayout out = checked_layout(given_out, "out"), in = checked_layout(given_in, name);
  std::vector<Operand> operands{
      {"out", out, out.dtype, Operand::result}, {name, in, out.dtype}, mask_operand(mask)};
  if (constant != nullptr)
    operands.push_back({"constant", checked_layout(constant, "constant"), out.dtype});
  const Shape &padded = (packs ? in : out).shape, &packed = (packs ? out : in).shape,
              &rows = operands[2].layout.shape;
  if (packed.empty() || padded.size() != packed.size() + 1 ||
      !std::equal(rows.begin(), rows.end(), padded.begin()) ||
      !std::equal(packed.begin() + 1, packed.end(), padded.begin() + 2)) {
    fail(Status::value, "shapes do not fit: ", name, " ", shape_text(in.shape), ", mask ",
         shape_text(rows), ", out ", shape_text(out.shape));
  }
  if (in.dtype != out.dtype ||
      (constant && (constant->rank > 0 || operands[3].layout.dtype != out.dtype))) {
    fail(Status::type, name, " and a constant, which is one cell, need the dtype of out");
  }
  const auto make = [=](const Layouts& adapted) { return by_mask_kernel(adapted, packs, checks); };
  return std::make_unique<TypedPlan>(packs ? "pack_by_mask" : "unpack_by_mask", operands, make,
                                     checks);
}

// Offsets may also follow from a mask. They stay within any `packed` array, which is then an
// operand.
PlanPointer plan_places(PlacesLayout::What what, const pyops_layout* given,
                        const pyops_layout* given_out, bool are_offsets, bool checks,
                        const pyops_layout* packed = nullptr) {
  require_pointer(given, "the layout of lengths");
  const bool gives_offsets = what == PlacesLayout::offsets,
             has_mask = gives_offsets && given->rank == 2;
  const ArrayLayout out = checked_layout(given_out, "out");
  const DType dtype = gives_offsets ? dtype_of<int32_t>() : dtype_of<int64_t>();
  std::vector<Operand> operands{{"out", out, dtype, Operand::result},
                                has_mask ? mask_operand(given) : integer_operand(given, "lengths")};
  operands[1].name = "lengths";
  const Shape shape = operands[1].layout.shape;
  const bool has_dtype = out.dtype.native() == dtype || out.dtype.native() == dtype_of<int32_t>();
  if (out.rank() != 1 || !has_dtype || shape.size() != 1u + has_mask || shape[0] < are_offsets ||
      (gives_offsets && out.shape[0] != shape[0] + 1)) {
    fail(Status::value, "lengths of shape ", shape_text(shape), " do not give ", out.dtype.name(),
         " of shape ", shape_text(out.shape));
  }
  int64_t most = INT32_MAX;
  if (packed != nullptr) {
    const ArrayLayout cells = checked_layout(packed, "packed");
    if (cells.rank() == 0) fail(Status::value, "packed has no axis");
    most = std::min(most, cells.shape[0]);
    operands.push_back(moved_operand("packed", cells, Operand::input));
  }
  const auto make = [=](const Layouts& adapted) {
    const int64_t count = adapted[0].shape[0], stride = adapted[0].strides[0],
                  total = gives_offsets ? most : count;
    const char* const total_name = gives_offsets ? "that offsets of int32 hold" : "cells of total";
    if (has_mask)
      return places_kernel(
          by_mask(what, adapted[1], count, stride, total, checks ? total_name : nullptr));
    const Lengths lengths{sample_integers(adapted[1]),
                          adapted[1].strides[0],
                          adapted[1].shape[0] - are_offsets,
                          Lengths::kUnlimited,
                          total,
                          are_offsets};
    return with_checked_lengths(
        places_kernel({what, count, stride, lengths}),
        {checks ? LengthCheck::always : LengthCheck::never, lengths, adapted[1], 1, total_name});
  };

  return std::make_unique<TypedPlan>(gives_offsets ? "sequence_offsets" : "sequence_positions",
                                     operands, make, checks);
}

PlanPointer read_by_mask(Record& record, bool packs) {
  const pyops_layout* layouts[4];
  for (auto& layout : layouts) layout = record.layout();
  return plan_by_mask(layouts[0], layouts[1], layouts[2], layouts[3], packs, record.integer() == 0);
}

const RecordReader kPackReader("pack_by_mask",
                               [](Record& record) { return read_by_mask(record, true); });
const RecordReader kUnpackReader("unpack_by_mask",
                                 [](Record& record) { return read_by_mask(record, false); });
const RecordReader kPlacesReader("sequence_places", [](Record& record) {
  const auto lengths = record.layout();
  const auto out = record.layout();
  const int32_t what = record.integer32();
  if (what < PlacesLayout::offsets || what > PlacesLayout::samples)
    record.fail_at("names no places");
  const bool are_offsets = record.integer() != 0 && what != PlacesLayout::offsets;
  const bool checks = record.integer() == 0;
  return plan_places(static_cast<PlacesLayout::What>(what), lengths, out, are_offsets, checks,
                     record.layout());
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_pack_by_mask_plan(const pyops_layout* x, const pyops_layout* mask,
                                     const pyops_layout* out, int32_t unchecked,
                                     pyops_plan** plan) {
  return create_plan(plan,
                     [&] { return plan_by_mask(x, mask, nullptr, out, true, unchecked == 0); });
}

pyops_status pyops_pack_by_mask_run(const pyops_plan* plan, const void* x, const void* mask,
                                    void* out, const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "pack_by_mask", {{"x", x}, {"mask", mask}, {"out", out}},
                              context);
}

pyops_status pyops_unpack_by_mask_plan(const pyops_layout* values, const pyops_layout* mask,
                                       const pyops_layout* constant, const pyops_layout* out,
                                       int32_t unchecked, pyops_plan** plan) {
  return create_plan(
      plan, [&] { return plan_by_mask(values, mask, constant, out, false, unchecked == 0); });
}

pyops_status pyops_unpack_by_mask_run(const pyops_plan* plan, const void* values, const void* mask,
                                      const void* constant, void* out,
                                      const pyops_context* context) {
  return TypedPlan::run_for_c(
      plan, "unpack_by_mask",
      {{"values", values}, {"mask", mask}, {"constant", constant}, {"out", out}}, context);
}

pyops_status pyops_sequence_offsets_plan(const pyops_layout* lengths, const pyops_layout* out,
                                         int32_t unchecked, pyops_plan** plan) {
  return create_plan(plan, [&] {
    return plan_places(PlacesLayout::offsets, lengths, out, false, unchecked == 0);
  });
}

pyops_status pyops_sequence_offsets_run(const pyops_plan* plan, const void* lengths, void* out,
                                        const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "sequence_offsets", {{"lengths", lengths}, {"out", out}},
                              context);
}

pyops_status pyops_sequence_positions_plan(const pyops_layout* lengths, const pyops_layout* out,
                                           int32_t unchecked, pyops_plan** plan) {
  return create_plan(plan, [&] {
    return plan_places(PlacesLayout::positions, lengths, out, false, unchecked == 0);
  });
}

pyops_status pyops_sequence_positions_run(const pyops_plan* plan, const void* lengths, void* out,
                                          const pyops_context* context) {
  return TypedPlan::run_for_c(plan, "sequence_positions", {{"lengths", lengths}, {"out", out}},
                              context);
}

// pad_batch: validation, the plan and the C functions.

#include <cstring>

#include "cpu/remap/batch.h"
#include "cuda/remap/batch.h"
#include "ops/back_ends.h"
#include "ops/move.h"
#include "ops/pad/constant.h"
#include "ops/pad/dims.h"
#include "ops/record.h"
#include "ops/typed_plan.h"

namespace pyops {
namespace {

struct PaddedAxis {
  int64_t axis;    // counted without the batch axis
  int64_t halves;  // how many halves of the added cells go before: 0, 1 or 2
  int64_t mode;
  int64_t trimmed_halves;  // likewise of the cells that are cut off
};

using PaddedAxes = Record::Table<PaddedAxis>;

ArrayLayout checked_result(const pyops_layout* layout, const char* name) {
  ArrayLayout result = checked_layout(layout, name);
  if (result.rank() == 0 || result.shape[0] == 0) fail(Status::value, name, " holds no array");
  if (result.may_overlap_itself()) fail(Status::value, name, " may overlap itself");
  return result;
}

KernelPointer batch_kernel(SharedBatch layout) {
  return on_both(std::move(layout), cpu::plan_batch,
                 [](const auto& own) { return cuda::plan_batch(own); });
}

// The mask is a batch too, of arrays whose cells are all one true byte.
KernelPointer mask_kernel(const BatchLayout& batch, PaddedAxes padded, const ArrayLayout& mask) {
  AxisList axes;
  for (int64_t k = 0; k < padded.count; ++k) axes.push_back(padded.data[k].axis);
  std::sort(axes.begin(), axes.end());
  Shape shape{batch.count()};
  for (const int axis : axes) shape.push_back(batch.axes[axis].length());
  if (mask.shape != shape || mask.dtype.kind != Kind::boolean) {
    fail(Status::value, "the mask must be booleans of shape ", shape_text(shape));
  }
  if (mask.count() == 0) return nullptr;
  BatchLayout layout{mask.dtype, mask.rank() - 1, mask.strides[0], {}, {}, {}};
  layout.arrays.assign(batch.count(), {mask.dtype, 0});
  layout.axes.reserve(batch.count() * axes.size());
  for (int64_t n = 0; n < batch.count(); ++n) {
    for (size_t k = 0; k < axes.size(); ++k) {
      const Axis& own = batch.axes_of(n)[axes[k]];
      layout.axes.push_back({own.extent, 0, mask.strides[k + 1], own.before, own.after});
    }
  }
  return batch_kernel(std::make_shared<BatchLayout>(std::move(layout)));
}

// From a dense table of int64 to the result, which may take only their low bytes.
RemapLayout lengths_remap(int64_t count, int64_t columns, const ArrayLayout& lengths) {
  const Shape shape = columns == 1 ? Shape{count} : Shape{count, columns};
  if (lengths.shape != shape || lengths.dtype.kind != Kind::integer || lengths.dtype.swapped) {
    fail(Status::value, "the lengths must be integers of shape ", shape_text(shape));
  }
  constexpr int64_t kSize = sizeof(int64_t);
  return {{{count, columns * kSize, lengths.strides[0]}, {columns, kSize, lengths.strides.back()}},
          lengths.dtype.size};
}

// Its operands are the three results, the list and the constant.
class Batch final : public Kernel {
 public:
  // describe(k, dims) fills in the records of array k, and returns its dtype.
  template <class Describe>
  Batch(ArrayLayout out, const pyops_pad_options& options, const Describe& describe)
      : constant_(options, out), layout_(std::make_shared<BatchLayout>()) {
    if (options.constant_values) fail(Status::value, "pad_batch takes no constant_values");
    const int64_t count = out.shape[0];
    *layout_ = {out.dtype, out.rank() - 1, out.strides[0], {}, {}, constant_.strides()};
    layout_->arrays.reserve(count);
    layout_->axes.resize(count * layout_->rank);
    slots_[kList].items.reserve(count);
    pyops_dim_info dims[PYOPS_MAX_RANK];
    for (int64_t k = 0; k < count; ++k) {
      try {
        add_array(dims, describe(k, dims));
      } catch (const Error& error) {
        fail(error.status, "arrays[", k, "]: ", error.message);
      }
    }
    slots_[kOut] = Slot::of("out", out, true);
    if (constant_.argument()) slots_[kConstant] = Slot::of("constant", *constant_.argument());
    if (!slots_[kOut].span.empty()) kernel_ = batch_kernel(layout_);
  }

  void add_mask(PaddedAxes padded, const ArrayLayout& mask) {
    mask_ = mask_kernel(*layout_, padded, mask);
    slots_[kMask] = Slot::of("the mask", mask, true);
  }

  void add_lengths(PaddedAxes padded, const ArrayLayout& lengths) {
    RemapLayout remap = lengths_remap(layout_->count(), padded.count, lengths);
    slots_[kLengths] = Slot::of("lengths", lengths, true);
    if (padded.count > 0) lengths_.emplace(std::move(remap));
    for (int64_t n = 0; n < layout_->count(); ++n) {
      for (int64_t k = 0; k < padded.count; ++k) {
        kept_lengths_.push_back(layout_->axes_of(n)[padded.data[k].axis].extent);
      }
    }
  }

  static PlanPointer plan(std::unique_ptr<Batch> batch) {
    std::vector<Slot> slots = std::move(batch->slots_);
    if (!batch->kernel_ && !batch->mask_ && !batch->lengths_) batch = nullptr;
    return std::make_unique<TypedPlan>("pad_batch", std::move(slots), std::move(batch));
  }

  void run(char* const* given, const Context& context) const override {
    std::vector<char*> operands(BatchLayout::kFirstInput + layout_->count());
    std::memcpy(&operands[BatchLayout::kFirstInput], given[kList],
                layout_->count() * sizeof(char*));
    std::optional<cuda::TemporaryMemory> memory;
    const char* const constant = constant_.strides().empty() ? constant_.fill(given[kConstant])
                                 : constant_.argument()      ? given[kConstant]
                                                             : constant_.kept(context, memory);
    operands[BatchLayout::kOut] = given[kOut];
    operands[BatchLayout::kConstant] = const_cast<char*>(constant);
    if (kernel_) kernel_->run(operands.data(), context);
    if (mask_ || lengths_) write_mask_and_lengths(given, operands, context);
  }

 private:
  enum { kOut, kMask, kLengths, kList, kConstant };

  void add_array(const pyops_dim_info* dims, DType dtype) {
    const DType to = layout_->dtype;
    if (!can_convert(dtype, to)) {
      fail(Status::type, "dtype ", dtype.name(), " cannot be converted to ", to.name());
    }
    Axis* const axes = layout_->axes.data() + layout_->count() * layout_->rank;
    const CheckedAxes checked(dims, layout_->rank, dtype.size, to.size, PYOPS_MODE_WRAP, axes);
    layout_->arrays.push_back({dtype, checked.in_offset});
    slots_[kList].items.push_back(checked.in_span);
  }

  void write_mask_and_lengths(char* const* results, std::vector<char*>& operands,
                              const Context& context) const {
    std::vector<int64_t> table = kept_lengths_;
    table.push_back(0x0101010101010101);
    char* sources = reinterpret_cast<char*>(table.data());
    std::optional<cuda::TemporaryMemory> memory;
    if constexpr (cuda::kBuilt) {
      if (!context.on_cpu()) {
        const int64_t bytes = table.size() * sizeof(int64_t);
        cuda::upload(memory.emplace(bytes, context).data(), sources, bytes, context);
        sources = memory->data();
      }
    }
    if (lengths_) lengths_->run(sources, nullptr, results[kLengths], context);
    if (!mask_) return;
    std::fill(operands.begin(), operands.end(), sources + kept_lengths_.size() * sizeof(int64_t));
    operands[BatchLayout::kOut] = results[kMask];
    operands[BatchLayout::kConstant] = nullptr;
    mask_->run(operands.data(), context);
  }

  PadConstant constant_;
  std::shared_ptr<BatchLayout> layout_;
  std::vector<Slot> slots_{{"out"},
                           {"the mask", Slot::absent, {}, true},
                           {"lengths", Slot::absent, {}, true},
                           {"an array", Slot::list},
                           {"constant"}};
  std::vector<int64_t> kept_lengths_;

  // Each is absent if its result is empty or not wanted.
  KernelPointer kernel_;
  KernelPointer mask_;
  std::optional<Move> lengths_;
};

PlanPointer plan_from_dims(const pyops_dim_info* dims, int64_t count, int32_t rank, int32_t dtype,
                           int64_t batch_stride, const pyops_pad_options& options) {
  if (count < 1) fail(Status::value, "count is ", count, "; expected at least one array");
  if (rank == PYOPS_MAX_RANK) fail(Status::value, "the batch would have more than 64 axes");
  ArrayLayout out = TypedDims(dims, rank, dtype, PYOPS_MODE_WRAP).out;
  out.shape.insert(out.shape.begin(), count);
  out.strides.insert(out.strides.begin(), batch_stride);
  const pyops_layout layout{dtype, out.rank(), out.shape.data(), out.strides.data()};
  const auto describe = [&](int64_t n, pyops_dim_info* own) {
    std::copy_n(dims + n * rank, rank, own);
    for (int k = 0; k < rank; ++k) {
      if (checked_length(own[k], k, PYOPS_MODE_WRAP) != out.shape[k + 1] ||
          own[k].out_stride != dims[k].out_stride) {
        fail(Status::value, "axis ", k, " has another length or out_stride than in arrays[0]");
      }
    }
    return out.dtype;
  };
  return Batch::plan(std::make_unique<Batch>(checked_result(&layout, "out"), options, describe));
}

// A host language describes a batch by its list and its result, from which the widths follow. The
// mask has the batch axis and the padded ones, in their order; the lengths have a column for each.
const RecordReader kPadBatchReader("pad_batch", [](Record& record) {
  const pyops_layout* const given_out = record.layout();
  const pyops_layout* const mask = record.layout();
  const pyops_layout* const lengths = record.layout();
  const PaddedAxes axes = record.table<PaddedAxis>();
  const Record::List list = record.list();
  const ArrayLayout out = checked_result(given_out, "out");
  const pyops_pad_options options = read_pad_options(record, 0, given_out->dtype);
  const int rank = out.rank() - 1;
  if (list.count != out.shape[0] || list.rank != rank) {
    fail(Status::value, "the list does not have ", out.shape[0], " arrays of rank ", rank);
  }
  const PaddedAxis* padded[PYOPS_MAX_RANK];
  std::fill_n(padded, rank, nullptr);
  for (int64_t k = 0; k < axes.count; ++k) {
    const auto& [axis, halves, mode, trimmed] = axes.data[k];
    if (axis < 0 || axis >= rank || padded[axis] || halves < 0 || halves > 2 || trimmed < 0 ||
        trimmed > 2 || mode < PYOPS_MODE_CONSTANT || mode > PYOPS_MODE_WRAP) {
      fail(Status::value, "entry ", k, " of the padded axes is not valid");
    }
    padded[axis] = &axes.data[k];
  }
  const auto describe = [&](int64_t n, pyops_dim_info* dims) {
    for (int k = 0; k < rank; ++k) {
      const int64_t extent = list.shapes[n * rank + k];
      if (extent < 0 || extent > INT64_MAX / 4 || (!padded[k] && extent != out.shape[k + 1])) {
        fail(Status::value, "axis ", k, " cannot have length ", extent);
      }
      const int64_t added = out.shape[k + 1] - extent;
      const int64_t before =
          !padded[k] ? 0 : added * (added < 0 ? padded[k]->trimmed_halves : padded[k]->halves) / 2;
      const int32_t mode = padded[k] ? padded[k]->mode : 0;
      dims[k] = {extent, list.stride(n, k), out.strides[k + 1], before, added - before, mode, 0,
                 {}};
    }
    return checked_dtype(list.dtype(n), "it");
  };
  auto batch = std::make_unique<Batch>(out, options, describe);
  if (mask) batch->add_mask(axes, checked_result(mask, "the mask"));
  if (lengths) batch->add_lengths(axes, checked_result(lengths, "lengths"));
  return Batch::plan(std::move(batch));
});

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_pad_batch_plan(const pyops_dim_info* dims, int64_t count, int32_t rank,
                                  int32_t dtype, int64_t batch_stride,
                                  const pyops_pad_options* options, pyops_plan** plan) {
  return create_plan(plan, [&] {
    return plan_from_dims(dims, count, rank, dtype, batch_stride, checked_pad_options(options));
  });
}

pyops_status pyops_pad_batch_run(const pyops_plan* plan, const void* const* arrays,
                                 const void* constant, void* out, const pyops_context* context) {
  return TypedPlan::run_for_c(
      plan, "pad_batch", {{"an array", arrays}, {"constant", constant}, {"out", out}}, context);
}

pyops_status pyops_pad_batch(const pyops_dim_info* dims, int64_t count, int32_t rank, int32_t dtype,
                             int64_t batch_stride, const pyops_pad_options* options,
                             const void* const* arrays, const void* constant, void* out,
                             const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_pad_batch_plan(dims, count, rank, dtype, batch_stride, options, plan);
      },
      [&](auto plan) { return pyops_pad_batch_run(plan, arrays, constant, out, context); });
}

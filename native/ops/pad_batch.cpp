// pad_batch: validation, the plan and the C functions.

#include "ops/pad_batch.h"

#include <cstring>

#include "cpu/remap/batch.h"
#include "cuda/remap/batch.h"
#include "ops/back_ends.h"
#include "ops/dims.h"
#include "ops/move.h"
#include "ops/pad_constant.h"
#include "ops/typed_plan.h"

namespace pyops {
namespace {

using PaddedAxes = Record::Table<BatchRequest::PaddedAxis>;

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

// From a dense table to the result.
RemapLayout lengths_remap(int64_t count, int64_t columns, const ArrayLayout& lengths) {
  const Shape shape = columns == 1 ? Shape{count} : Shape{count, columns};
  if (lengths.shape != shape || lengths.dtype != dtype_of<int64_t>()) {
    fail(Status::value, "the lengths must be int64 of shape ", shape_text(shape));
  }
  constexpr int64_t kSize = sizeof(int64_t);
  return {{{count, columns * kSize, lengths.strides[0]}, {columns, kSize, lengths.strides.back()}},
          kSize};
}

class BatchPlan final : public pyops_plan {
 public:
  // describe(k, dims) fills in the records of array k, and returns its dtype.
  template <class Describe>
  BatchPlan(ArrayLayout out, const pyops_pad_options& options, const Describe& describe)
      : constant_(options, out), layout_(std::make_shared<BatchLayout>()) {
    if (options.constant_values) fail(Status::value, "pad_batch takes no constant_values");
    const int64_t count = out.shape[0];
    *layout_ = {out.dtype, out.rank() - 1, out.strides[0], {}, {}, constant_.strides()};
    layout_->arrays.reserve(count);
    layout_->axes.resize(count * layout_->rank);
    spans_.reserve(count);
    pyops_dim_info dims[PYOPS_MAX_RANK];
    for (int64_t k = 0; k < count; ++k) {
      try {
        add_array(dims, describe(k, dims));
      } catch (const Error& error) {
        fail(error.status, "arrays[", k, "]: ", error.message);
      }
    }
    results_[kOut] = out.span();
    if (!results_[kOut]->empty()) kernel_ = batch_kernel(layout_);
  }

  void add_mask(PaddedAxes padded, const ArrayLayout& mask) {
    mask_ = mask_kernel(*layout_, padded, mask);
    results_[kMask] = mask.span();
  }

  void add_lengths(PaddedAxes padded, const ArrayLayout& lengths) {
    RemapLayout remap = lengths_remap(layout_->count(), padded.count, lengths);
    results_[kLengths] = lengths.span();
    if (padded.count > 0) lengths_.emplace(std::move(remap));
    for (int64_t n = 0; n < layout_->count(); ++n) {
      for (int64_t k = 0; k < padded.count; ++k) {
        kept_lengths_.push_back(layout_->axes_of(n)[padded.data[k].axis].extent);
      }
    }
  }

  void run(void* const* arrays, const void* values, const Context& context) const override {
    char* results[kResults] = {};
    for (int k = 0; k < kResults; ++k) {
      if (results_[k]) results[k] = static_cast<char*>(*arrays++);
    }
    run(results, arrays, takes_array() ? arrays[spans_.size()] : values, context);
  }

  void run_for_c(const void* const* arrays, const void* constant, void* out,
                 const Context& context) const {
    char* const results[kResults] = {static_cast<char*>(out)};
    run(results, arrays, constant, context);
  }

  void add_names(bool on_cpu, KernelNames& names) const override {
    if (kernel_) kernel_->add_names(on_cpu, names);
    if (mask_) mask_->add_names(on_cpu, names);
    if (lengths_) lengths_->add_names(on_cpu, names);
  }

 private:
  enum { kOut, kMask, kLengths, kResults };

  bool takes_array() const { return constant_.argument() && !constant_.by_value(); }

  void add_array(const pyops_dim_info* dims, DType dtype) {
    const DType to = layout_->dtype;
    if (!can_convert(dtype, to)) {
      fail(Status::type, "dtype ", dtype.name(), " cannot be converted to ", to.name());
    }
    Axis* const axes = layout_->axes.data() + layout_->count() * layout_->rank;
    const CheckedAxes checked(dims, layout_->rank, dtype.size, to.size, PYOPS_MODE_WRAP, axes);
    layout_->arrays.push_back({dtype, checked.in_offset});
    spans_.push_back(checked.in_span);
  }

  // `pointer` is an input, or the result after those that it is compared with.
  void require_separate(char* const* results, int count, const void* pointer, Span span,
                        const char* name, const Context& context) const {
    require_array(pointer, span, name, context);
    for (int k = 0; k < count; ++k) {
      if (!results_[k] || !overlap(pointer, span, results[k], *results_[k])) continue;
      fail(Status::value, "out may overlap ", name, ": their ranges of addresses intersect");
    }
  }

  void run(char* const* results, const void* const* arrays, const void* given,
           const Context& context) const {
    for (int k = 0; k < kResults; ++k) {
      if (results_[k]) require_separate(results, k, results[k], *results_[k], "out", context);
    }
    if (!kernel_ && !mask_ && !lengths_) return;
    require_pointer(arrays, "arrays");
    std::vector<char*> operands(BatchLayout::kFirstInput + spans_.size());
    char** const inputs = &operands[BatchLayout::kFirstInput];
    std::memcpy(inputs, arrays, spans_.size() * sizeof(char*));
    for (size_t k = 0; k < spans_.size(); ++k) {
      require_separate(results, kResults, inputs[k], spans_[k], "an array", context);
    }
    std::optional<cuda::TemporaryMemory> memory;
    const char* constant = constant_.fill(static_cast<const char*>(given));
    if (takes_array()) {
      constant = static_cast<const char*>(given);
      require_separate(results, kResults, given, constant_.argument()->span(), "constant", context);
    } else if (!constant_.strides().empty()) {
      constant = constant_.kept(context, memory);
    }
    operands[BatchLayout::kOut] = results[kOut];
    operands[BatchLayout::kConstant] = const_cast<char*>(constant);
    if (kernel_) kernel_->run(operands.data(), context);
    if (mask_ || lengths_) write_mask_and_lengths(results, operands, context);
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
  std::vector<Span> spans_;
  std::optional<Span> results_[kResults];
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
  return std::make_unique<BatchPlan>(checked_result(&layout, "out"), options, describe);
}

const RecordReader kPadBatchReader("pad_batch", [](Record& record) {
  BatchRequest request{};
  request.out = record.layout();
  request.mask = record.layout();
  request.lengths = record.layout();
  request.axes = record.table<BatchRequest::PaddedAxis>();
  request.dtypes = record.table<int64_t>();
  request.shapes = record.table<int64_t>();
  request.strides = record.table<int64_t>();
  request.stride_unit = 1;
  require_pointer(request.out, "the layout of out");
  request.options = read_pad_options(record, 0, request.out->dtype);
  return plan_batch(request);
});

}  // namespace

PlanPointer plan_batch(const BatchRequest& request) {
  const ArrayLayout out = checked_result(request.out, "out");
  const int64_t count = out.shape[0];
  const int rank = out.rank() - 1;
  const int64_t words = checked_multiply(count, rank, "the table's size");
  const int64_t dtypes = request.dtypes.count;
  if (request.shapes.count != words || request.strides.count != words ||
      (dtypes != count && (dtypes != 1 || rank == 0))) {
    fail(Status::value, "the tables do not describe ", count, " arrays of rank ", rank);
  }
  const BatchRequest::PaddedAxis* padded[PYOPS_MAX_RANK];
  std::fill_n(padded, rank, nullptr);
  for (int64_t k = 0; k < request.axes.count; ++k) {
    const auto& [axis, halves, mode] = request.axes.data[k];
    if (axis < 0 || axis >= rank || padded[axis] || halves < 0 || halves > 2 ||
        mode < PYOPS_MODE_CONSTANT || mode > PYOPS_MODE_WRAP) {
      fail(Status::value, "entry ", k, " of the padded axes is not valid");
    }
    padded[axis] = &request.axes.data[k];
  }
  const auto describe = [&](int64_t n, pyops_dim_info* dims) {
    for (int k = 0; k < rank; ++k) {
      const int64_t extent = request.shapes.data[n * rank + k];
      if (extent < 0 || extent > INT64_MAX / 4 || (!padded[k] && extent != out.shape[k + 1])) {
        fail(Status::value, "axis ", k, " cannot have length ", extent);
      }
      const int64_t stride =
          checked_multiply(request.strides.data[n * rank + k], request.stride_unit, "a stride");
      const int64_t added = out.shape[k + 1] - extent;
      const int64_t before = padded[k] ? added * padded[k]->halves / 2 : 0;
      const int32_t mode = padded[k] ? padded[k]->mode : 0;
      dims[k] = {extent, stride, out.strides[k + 1], before, added - before, mode, 0, {}};
    }
    return checked_dtype(request.dtypes.data[dtypes == 1 ? 0 : n], "it");
  };
  auto plan = std::make_unique<BatchPlan>(out, request.options, describe);
  if (request.mask) plan->add_mask(request.axes, checked_result(request.mask, "the mask"));
  if (request.lengths) plan->add_lengths(request.axes, checked_result(request.lengths, "lengths"));
  return plan;
}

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
  return guard([&] {
    const BatchPlan& batch = plan_for<BatchPlan>(plan, "pad_batch");
    batch.run_for_c(arrays, constant, out, checked_context(context, batch));
  });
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

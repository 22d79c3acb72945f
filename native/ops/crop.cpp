// crop and crop_grad: the plan and the C functions.

#include "cpu/per_sample/crop.h"

#include <cstring>
#include <optional>

#include "cuda/per_sample/crop.h"
#include "cuda/runtime/temporary.h"
#include "ops/back_ends.h"
#include "ops/crop_arguments.h"
#include "ops/record.h"
#include "ops/typed_plan.h"
#include "ops/uploaded.h"

namespace pyops {
namespace {

using Given = CropLayout::Given;
constexpr int kOperands = CropLayout::kOperands;

class CropPlan final : public pyops_plan {
 public:
  explicit CropPlan(CropArguments arguments)
      : arguments_(std::move(arguments)),
        result_(gradient() ? CropLayout::kSource : CropLayout::kWindows) {
    const CropLayout& layout = arguments_.layout;
    for (int k = 0; k < kOperands; ++k) {
      if (layout.given[k] == Given::as_array) spans_[k] = arguments_.arrays[k].span();
    }
    if (spans_[result_].empty()) return;
    kernel_ = gradient() ? on_both(layout, cpu::plan_crop_grad,
                                   [](const auto& own) { return cuda::plan_crop_grad(own); })
                         : on_both(layout, cpu::plan_crop,
                                   [](const auto& own) { return cuda::plan_crop(own); });
  }

  bool gradient() const { return arguments_.layout.gradient; }

  int64_t scratch_size(bool on_cpu) const override {
    return kernel_ ? kernel_->scratch_size(on_cpu) : 0;
  }

  void add_names(bool on_cpu, KernelNames& names) const override {
    if (kernel_) kernel_->add_names(on_cpu, names);
  }

  void run(void* const* arrays, const void* values, const Context& context) const override {
    const void* operands[kOperands] = {};
    const char* next_value = static_cast<const char*>(values);
    operands[result_] = *arrays++;
    for (int k = 0; k < kOperands; ++k) {
      const Given given = arguments_.layout.given[k];
      if (k == result_ || given == Given::no) continue;
      if (k == CropLayout::kSource && !arguments_.list_spans.empty()) {
        operands[k] = std::exchange(arrays, arrays + arguments_.list_spans.size());
      } else if (given == Given::as_array) {
        operands[k] = *arrays++;
      } else if (next_value != nullptr) {
        operands[k] = std::exchange(next_value, next_value + arguments_.arrays[k].dtype.size);
      }
    }
    run_operands(operands, context);
  }

  void run_operands(const void* const* given, Context context) const {
    char* const* const operands = reinterpret_cast<char* const*>(const_cast<void* const*>(given));
    require_operands(operands, context);
    if (arguments_.checks_samples) require_good_samples(operands[CropLayout::kSamples], context);
    if (!kernel_) return;
    std::optional<cuda::TemporaryMemory> scratch;
    if (!context.on_cpu() && context.scratch == nullptr && scratch_size(false) > 0) {
      context.scratch = scratch.emplace(scratch_size(false), context).data();
    }
    kernel_->run(operands, context);
  }

 private:
  void require_operands(char* const* operands, const Context& context) const {
    const auto require = [&](int k, const char* pointer, Span span) {
      require_array(pointer, span, arguments_.name(k), context);
      if (k == result_ || !overlap(pointer, span, operands[result_], spans_[result_])) return;
      fail(Status::value, arguments_.name(result_), " may overlap ", arguments_.name(k),
           ": their ranges of addresses intersect");
    };
    for (int k = 0; k < kOperands; ++k) {
      if (arguments_.layout.given[k] == Given::by_value)
        require_pointer(operands[k], arguments_.name(k));
      require(k, operands[k], spans_[k]);
    }
    for (size_t k = 0; k < arguments_.list_spans.size(); ++k) {
      require_pointer(operands[CropLayout::kSource], "x");
      const char* pointer;
      std::memcpy(&pointer, operands[CropLayout::kSource] + k * sizeof pointer, sizeof pointer);
      require(CropLayout::kSource, pointer, arguments_.list_spans[k]);
    }
  }

  // They are seen before anything is written.
  void require_good_samples(const char* samples, const Context& context) const {
    const Span span = spans_[CropLayout::kSamples];
    std::vector<char> copy;
    if constexpr (cuda::kBuilt) {
      if (const char* const uploaded = Uploaded::on_host(samples)) {
        samples = uploaded;
      } else if (!context.on_cpu() && !span.empty()) {
        copy.resize(span.size());
        cuda::read_samples(copy.data(), samples + span.low, span.size(), context);
        samples = copy.data() - span.low;
      }
    }
    CropCall call = arguments_.layout.call;
    call.samples.point_at(samples);
    for (int64_t k = 0; k < arguments_.arrays[CropLayout::kSamples].count(); ++k) {
      const int64_t sample = call.sample_of(k);
      if (sample >= 0 && sample < call.source_count) continue;
      const int64_t value = call.samples.integer(call.samples.cells(k));
      fail(Status::index, "samples[", k, "] is ",
           call.samples.dtype.kind == Kind::integer ? to_text(value) : to_text<uint64_t>(value),
           ", out of bounds for ", call.source_count, " sources");
    }
  }

  CropArguments arguments_;
  int result_;
  Span spans_[kOperands];
  KernelPointer kernel_;  // null if the result is empty
};

PlanPointer plan_crop(const pyops_layout* source, const pyops_layout* start,
                      const pyops_layout* windows, const pyops_crop_options* options,
                      bool gradient) {
  return std::make_unique<CropPlan>(CropArguments(source, start, windows, options, gradient));
}

pyops_status run_for_c(const pyops_plan* plan, bool gradient, const void* source,
                       const void* windows, const pyops_crop_data* data,
                       const pyops_context* context) {
  return guard([&] {
    const char* const name = gradient ? "crop_grad" : "crop";
    const CropPlan& crop = plan_for<CropPlan>(plan, name);
    if (crop.gradient() != gradient) fail(Status::type, "plan was not made for ", name);
    require_pointer(data, "data");
    const void* const operands[] = {source,     windows,        data->start, data->samples,
                                    data->flip, data->constant, data->mean,  data->std};
    crop.run_operands(operands, checked_context(context, crop));
  });
}

// The layouts of a list are one field: for each, the words of a layout's field.
std::vector<pyops_layout> read_list(Record& record, int64_t length) {
  const auto words = record.table<int64_t>();
  const int64_t width = words.count / length;
  if (width < 2 || width % 2 != 0 || width > 2 + 2 * PYOPS_MAX_RANK || words.count % length != 0) {
    record.fail_at("is not a list of layouts");
  }
  std::vector<pyops_layout> list;
  const int32_t rank = width / 2 - 1;
  for (const int64_t* own = words.data; own != words.data + words.count; own += width) {
    if (own[0] != static_cast<int32_t>(own[0]) || own[1] != rank) {
      record.fail_at("is not a list of layouts");
    }
    list.push_back({static_cast<int32_t>(own[0]), rank, own + 2, own + 2 + rank});
  }
  return list;
}

// The fields are list_length, the source, start, the windows, and the other options in their order.
PlanPointer read_record(Record& record, bool gradient) {
  pyops_crop_options options{};
  options.size = sizeof options;
  options.list_length = record.integer();
  std::vector<pyops_layout> list;
  if (options.list_length > 0) list = read_list(record, options.list_length);
  const pyops_layout* const source = list.empty() ? record.layout() : list.data();
  const pyops_layout* const start = record.layout();
  const pyops_layout* const windows = record.layout();
  const auto axes = record.table<int32_t>();
  if (axes.count > PYOPS_MAX_RANK) record.fail_at("has too many axes");
  options.axis_count = axes.count;
  options.axes = axes.data;
  options.modes = record.entries<int32_t>(axes.count);
  for (auto field :
       {&options.samples, &options.flip, &options.constant, &options.mean, &options.std}) {
    *field = record.layout();
  }
  options.clamp_samples = record.integer32();
  return plan_crop(source, start, windows, &options, gradient);
}

const RecordReader kCropReader("crop", [](Record& record) { return read_record(record, false); });
const RecordReader kCropGradReader("crop_grad",
                                   [](Record& record) { return read_record(record, true); });

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_crop_plan(const pyops_layout* x, const pyops_layout* start,
                             const pyops_layout* out, const pyops_crop_options* options,
                             pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_crop(x, start, out, options, false); });
}

pyops_status pyops_crop_run(const pyops_plan* plan, const void* x, const pyops_crop_data* data,
                            void* out, const pyops_context* context) {
  return run_for_c(plan, false, x, out, data, context);
}

pyops_status pyops_crop(const pyops_layout* x_layout, const pyops_layout* start_layout,
                        const pyops_layout* out_layout, const pyops_crop_options* options,
                        const void* x, const pyops_crop_data* data, void* out,
                        const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) { return pyops_crop_plan(x_layout, start_layout, out_layout, options, plan); },
      [&](auto plan) { return pyops_crop_run(plan, x, data, out, context); });
}

pyops_status pyops_crop_grad_plan(const pyops_layout* grad, const pyops_layout* start,
                                  const pyops_layout* dx, const pyops_crop_options* options,
                                  pyops_plan** plan) {
  return create_plan(plan, [&] { return plan_crop(dx, start, grad, options, true); });
}

pyops_status pyops_crop_grad_run(const pyops_plan* plan, const void* grad,
                                 const pyops_crop_data* data, void* dx,
                                 const pyops_context* context) {
  return run_for_c(plan, true, dx, grad, data, context);
}

pyops_status pyops_crop_grad(const pyops_layout* grad_layout, const pyops_layout* start_layout,
                             const pyops_layout* dx_layout, const pyops_crop_options* options,
                             const void* grad, const pyops_crop_data* data, void* dx,
                             const pyops_context* context) {
  return plan_and_run(
      [&](auto plan) {
        return pyops_crop_grad_plan(grad_layout, start_layout, dx_layout, options, plan);
      },
      [&](auto plan) { return pyops_crop_grad_run(plan, grad, data, dx, context); });
}

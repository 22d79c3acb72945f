#include "ops/pad/constant.h"

#include <algorithm>

#include "ops/typed_plan.h"

namespace pyops {
namespace {

// Unlike other scalars, this one may be of any size.
ArrayLayout checked_constant(const pyops_layout& layout) {
  if (layout.rank != PYOPS_SCALAR) return checked_layout(&layout, "constant");
  return {checked_dtype(layout.dtype, "constant"), {}, {}, true};
}

}  // namespace

pyops_pad_options checked_pad_options(const pyops_pad_options* options) {
  if (options == nullptr) return {};
  require_options(options, "pyops_pad_options");
  if (options->reserved != 0) fail(Status::value, "options.reserved is not zero");
  if (options->constant_layout != nullptr && options->constant_values != nullptr) {
    fail(Status::value, "options has both a constant and constant_values");
  }
  if (options->constant_layout == nullptr && options->host_constant != nullptr) {
    fail(Status::value, "options.host_constant needs options.constant_layout");
  }
  return *options;
}

pyops_pad_options read_pad_options(Record& record, int64_t rank, int32_t dtype) {
  const DType element = checked_dtype(dtype, "the input");
  pyops_pad_options options{};
  options.size = sizeof options;
  options.constant_layout = record.layout();
  const Record::Table<char> cells = record.table<char>();
  options.host_constant = cells.data;
  if (cells.data != nullptr && options.constant_layout != nullptr) {
    const Span span = checked_constant(*options.constant_layout).span();
    if (span.low < 0 || span.high > cells.count) record.fail_at("does not hold the constant");
  }
  options.constant_values = record.entries<char>(2 * rank * element.size);
  options.end_values = record.entries<double>(2 * rank * (element.kind == Kind::complex ? 2 : 1));
  options.stat_length = record.entries<int64_t>(2 * rank);
  return checked_pad_options(&options);
}

PadConstant::PadConstant(const pyops_pad_options& options, const ArrayLayout& result) {
  if (options.constant_layout == nullptr) return;
  ArrayLayout layout = checked_constant(*options.constant_layout);
  layout.by_value &= options.host_constant == nullptr;
  if (!layout.broadcasts_to(result.shape)) {
    fail(Status::value, "constant has shape ", shape_text(layout.shape),
         ", which does not broadcast to the result's shape ", shape_text(result.shape));
  }
  if (layout.dtype != result.dtype) {
    fail(Status::type, "constant has dtype ", layout.dtype.name(), ", but the result has ",
         result.dtype.name());
  }
  const Span span = layout.span();
  if ((options.host_constant == nullptr && !layout.by_value) || span.size() > layout.dtype.size) {
    strides_ = layout.broadcast(result.shape).strides;
  }
  if (options.host_constant == nullptr) {
    argument_ = layout;
    return;
  }
  const char* const cells = static_cast<const char*>(options.host_constant);
  kept_.assign(cells + span.low, cells + span.high);
  kept_origin_ = -span.low;
}

const char* PadConstant::fill(const char* given) const {
  if (!by_value()) return strides_.empty() && !kept_.empty() ? kept_.data() : nullptr;
  require_pointer(given, "constant");
  const auto is_set = [](char byte) { return byte != 0; };
  return std::any_of(given, given + argument_->dtype.size, is_set) ? given : nullptr;
}

const char* PadConstant::kept(const Context& context,
                              [[maybe_unused]] std::optional<cuda::TemporaryMemory>& copy) const {
  if constexpr (cuda::kBuilt) {
    if (!context.on_cpu()) {
      cuda::upload(copy.emplace(kept_.size(), context).data(), kept_.data(), kept_.size(), context);
      return copy->data() + kept_origin_;
    }
  }
  return kept_.data() + kept_origin_;
}

}  // namespace pyops

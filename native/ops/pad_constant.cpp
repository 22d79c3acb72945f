#include "ops/pad_constant.h"

#include <algorithm>

#include "ops/typed_plan.h"

namespace pyops {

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

PadConstant::PadConstant(const pyops_pad_options& options, const ArrayLayout& result) {
  if (options.constant_layout == nullptr) return;
  const ArrayLayout layout = checked_layout(options.constant_layout, "constant");
  if (layout.by_value) {
    fail(Status::value,
         "constant has rank PYOPS_SCALAR; give it rank 0, and options.host_constant");
  }
  if (!layout.broadcasts_to(result.shape)) {
    fail(Status::value, "constant has shape ", shape_text(layout.shape),
         ", which does not broadcast to the result's shape ", shape_text(result.shape));
  }
  if (layout.dtype != result.dtype) {
    fail(Status::type, "constant has dtype ", layout.dtype.name(), ", but the result has ",
         result.dtype.name());
  }
  const Span span = layout.span();
  if (options.host_constant == nullptr || span.size() > layout.dtype.size) {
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

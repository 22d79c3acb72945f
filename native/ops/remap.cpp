// Pad, crop and flip: validation, the plan and the C entry points.

#include <algorithm>
#include <memory>
#include <optional>

#include "core/arithmetic.h"
#include "core/remap_layout.h"
#include "cpu/remap.h"
#include "cuda/remap.h"
#include "ops/plan.h"

namespace pyops {
namespace {

static_assert(static_cast<int>(Mode::edge) == PYOPS_MODE_EDGE &&
              static_cast<int>(Mode::wrap) == PYOPS_MODE_WRAP);

constexpr const char* kModeNames[] = {"constant", "edge", "reflect", "symmetric", "wrap"};
constexpr const char* kResultSize = "the result's size";

// Twice an extent, a period, has to fit 64 bits too.
constexpr int64_t kMaxBytes = INT64_MAX / 4;

void require_shape_arguments(const pyops_dim_info* dims, int32_t rank, int64_t element_size) {
  if (rank < 0 || rank > PYOPS_MAX_RANK) {
    fail(Status::value, "rank is ", rank, "; expected 0 to ", PYOPS_MAX_RANK);
  }
  if (rank > 0) require_pointer(dims, "dims");
  if (element_size < 0) fail(Status::value, "element_size is negative: ", element_size);
}

// Checks one axis, and returns its length in the result.
int64_t checked_length(const pyops_dim_info& dim, int k) {
  if (dim.extent < 0) fail(Status::value, "axis ", k, " has a negative extent: ", dim.extent);
  if (dim.mode < PYOPS_MODE_CONSTANT || dim.mode > PYOPS_MODE_WRAP) {
    fail(Status::value, "axis ", k, " has an unknown mode: ", dim.mode);
  }
  if (dim.reversed != 0 && dim.reversed != 1) {
    fail(Status::value, "axis ", k, " has reversed = ", dim.reversed, "; expected 0 or 1");
  }
  if (dim.reserved[0] != 0 || dim.reserved[1] != 0) {
    fail(Status::value, "axis ", k, " has reserved fields that are not zero");
  }
  const int64_t length =
      checked_add(dim.extent, checked_add(dim.before, dim.after, kResultSize), kResultSize);
  if (length < 0) {
    fail(Status::value, "pad widths (", dim.before, ", ", dim.after, ") give axis ", k,
         " of length ", dim.extent, " a negative length");
  }
  return length;
}

// Applies an axis's reversal and crops, moving `in_offset` to the first cell that is left.
Axis cropped_axis(const pyops_dim_info& dim, int k, int64_t length, int64_t& in_offset) {
  const int64_t cut_before = -std::clamp<int64_t>(dim.before, -dim.extent, 0);
  const int64_t cut_after = -std::clamp<int64_t>(dim.after, cut_before - dim.extent, 0);
  Axis axis{dim.extent - cut_before - cut_after, dim.in_stride, dim.out_stride};
  axis.mode = static_cast<Mode>(dim.mode);
  if (axis.extent == 0) {
    if (axis.mode != Mode::constant && (dim.before > 0 || dim.after > 0)) {
      fail(Status::value, "can't extend empty axis ", k, " in mode '", kModeNames[dim.mode], "'",
           dim.extent > 0 ? ": the crop comes first, and leaves no cell" : "");
    }
    axis.before = length;
    return axis;
  }
  axis.before = std::max<int64_t>(dim.before, 0);
  axis.after = std::max<int64_t>(dim.after, 0);
  in_offset += (dim.reversed ? dim.extent - 1 - cut_before : cut_before) * dim.in_stride;
  if (dim.reversed && axis.extent > 1) axis.in_stride = -axis.in_stride;
  return axis;
}

class RemapPlan final : public pyops_plan {
 public:
  RemapPlan(const pyops_dim_info* dims, int32_t rank, int64_t element_size) {
    require_shape_arguments(dims, rank, element_size);
    int64_t lengths[PYOPS_MAX_RANK];
    int64_t bytes = std::max<int64_t>(element_size, 1);
    in_span_ = out_span_ = {0, element_size};
    for (int k = 0; k < rank; ++k) {
      lengths[k] = checked_length(dims[k], k);
      bytes = checked_multiply(bytes, std::max<int64_t>(lengths[k], 1), kResultSize);
      in_span_.extend(dims[k].extent, dims[k].in_stride, "the input's span");
      out_span_.extend(lengths[k], dims[k].out_stride, "the result's span");
    }
    if (bytes > kMaxBytes) fail(Status::value, "the result is too large: ", bytes, " bytes");

    RemapLayout layout;
    layout.item = element_size;
    for (int k = 0; k < rank; ++k) {
      pyops_dim_info dim = dims[k];
      if (in_span_.empty()) dim.in_stride = 0;  // nothing has bounded an empty input's strides
      layout.axes.push_back(cropped_axis(dim, k, lengths[k], layout.in_offset));
    }
    if (out_span_.empty()) return;
    layout = simplify(std::move(layout));
    cpu_.emplace(layout);
    if constexpr (cuda::kBuilt) cuda_ = cuda::plan_remap(layout);
  }

  void run(void* const* arrays, const void* fill, const Context& context) const override {
    if (out_span_.empty()) return;
    char* out = static_cast<char*>(arrays[0]);
    const char* in = static_cast<const char*>(arrays[1]);
    require_array(in, in_span_, "in", context);
    require_array(out, out_span_, "out", context);
    if (overlap(in, in_span_, out, out_span_)) {
      fail(Status::value, "out may overlap the input: their ranges of addresses intersect");
    }
    if (context.on_cpu()) {
      cpu_->run(in, static_cast<const char*>(fill), out);
    } else if constexpr (cuda::kBuilt) {
      cuda::run_remap(*cuda_, in, static_cast<const char*>(fill), out, context);
    }
  }

  void run_for_c(const void* in, const void* fill, void* out, const pyops_context* context) const {
    void* const arrays[] = {out, const_cast<void*>(in)};
    run(arrays, fill, checked_context(context, *this));
  }

 private:
  Span in_span_;
  Span out_span_;
  std::optional<cpu::Remap> cpu_;
  std::shared_ptr<const cuda::Remap> cuda_;
};

}  // namespace
}  // namespace pyops

using namespace pyops;

pyops_status pyops_dim_info_set_dense_strides(pyops_dim_info* dims, int32_t rank,
                                              int64_t element_size) {
  return guard([&] {
    require_shape_arguments(dims, rank, element_size);
    int64_t in_bytes[PYOPS_MAX_RANK + 1];
    int64_t out_bytes[PYOPS_MAX_RANK + 1];
    in_bytes[rank] = out_bytes[rank] = element_size;
    for (int k = rank - 1; k >= 0; --k) {
      out_bytes[k] = checked_multiply(out_bytes[k + 1], checked_length(dims[k], k), kResultSize);
      in_bytes[k] = checked_multiply(in_bytes[k + 1], dims[k].extent, "the input's size");
    }
    for (int k = 0; k < rank; ++k) {
      dims[k].in_stride = in_bytes[k + 1];
      dims[k].out_stride = out_bytes[k + 1];
    }
  });
}

pyops_status pyops_remap_plan(const pyops_dim_info* dims, int32_t rank, int64_t element_size,
                              pyops_plan** plan) {
  return create_plan(plan, [&] { return std::make_unique<RemapPlan>(dims, rank, element_size); });
}

pyops_status pyops_remap_run(const pyops_plan* plan, const void* in, const void* fill, void* out,
                             const pyops_context* context) {
  return guard([&] { plan_for<RemapPlan>(plan, "remap").run_for_c(in, fill, out, context); });
}

pyops_status pyops_remap(const pyops_dim_info* dims, int32_t rank, int64_t element_size,
                         const void* in, const void* fill, void* out,
                         const pyops_context* context) {
  return guard([&] { RemapPlan(dims, rank, element_size).run_for_c(in, fill, out, context); });
}

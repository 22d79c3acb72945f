#include "ops/pad/dims.h"

#include <algorithm>

#include "ops/typed_plan.h"

namespace pyops {
namespace {

static_assert(static_cast<int>(Mode::edge) == PYOPS_MODE_EDGE &&
              static_cast<int>(Mode::wrap) == PYOPS_MODE_WRAP);

constexpr const char* kResultSize = "the result's size";

// Twice an extent, a period, has to fit 64 bits too.
constexpr int64_t kMaxBytes = INT64_MAX / 4;

// Applies an axis's reversal and crops, moving `in_offset` to the first cell that is left.
Axis cropped_axis(const pyops_dim_info& dim, int k, int64_t length, int64_t& in_offset) {
  const int64_t cut_before = -std::clamp<int64_t>(dim.before, -dim.extent, 0);
  const int64_t cut_after = -std::clamp<int64_t>(dim.after, cut_before - dim.extent, 0);
  Axis axis{dim.extent - cut_before - cut_after, dim.in_stride, dim.out_stride};
  if (dim.mode <= PYOPS_MODE_WRAP) axis.mode = static_cast<Mode>(dim.mode);
  axis.before = std::clamp<int64_t>(dim.before, 0, length);
  axis.after = length - axis.before - axis.extent;
  if (axis.extent == 0) {
    if (dim.mode != PYOPS_MODE_CONSTANT && (dim.before > 0 || dim.after > 0)) {
      fail(Status::value, "can't extend empty axis ", k,
           " using modes other than 'constant' or 'empty'",
           dim.extent > 0 ? ": the crop comes first, and leaves no cell" : "");
    }
    return axis;
  }
  in_offset += (dim.reversed ? dim.extent - 1 - cut_before : cut_before) * dim.in_stride;
  if (dim.reversed && axis.extent > 1) axis.in_stride = -axis.in_stride;
  return axis;
}

}  // namespace

void require_dims(const pyops_dim_info* dims, int32_t rank, int64_t element_size) {
  if (rank < 0 || rank > PYOPS_MAX_RANK) {
    fail(Status::value, "rank is ", rank, "; expected 0 to ", PYOPS_MAX_RANK);
  }
  if (rank > 0) require_pointer(dims, "dims");
  if (element_size < 0) fail(Status::value, "element_size is negative: ", element_size);
}

int64_t checked_length(const pyops_dim_info& dim, int k, int32_t last_mode) {
  if (dim.extent < 0) fail(Status::value, "axis ", k, " has a negative extent: ", dim.extent);
  if (dim.mode < PYOPS_MODE_CONSTANT || dim.mode > PYOPS_MODE_SYMMETRIC_ODD) {
    fail(Status::value, "axis ", k, " has an unknown mode: ", dim.mode);
  }
  if (dim.mode > last_mode) {
    fail(Status::value, "axis ", k, " has a computed mode, which only pyops_pad takes: ", dim.mode);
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

CheckedAxes::CheckedAxes(const pyops_dim_info* dims, int32_t rank, int64_t in_size,
                         int64_t out_size, int32_t last_mode, Axis* axes)
    : in_span{0, in_size}, out_span{0, out_size} {
  int64_t lengths[PYOPS_MAX_RANK];
  int64_t bytes = std::max<int64_t>(out_size, 1);
  for (int k = 0; k < rank; ++k) {
    lengths[k] = checked_length(dims[k], k, last_mode);
    bytes = checked_multiply(bytes, std::max<int64_t>(lengths[k], 1), kResultSize);
    in_span.extend(dims[k].extent, dims[k].in_stride, "the input's span");
    out_span.extend(lengths[k], dims[k].out_stride, "the result's span");
  }
  if (bytes > kMaxBytes) fail(Status::value, "the result is too large: ", bytes, " bytes");

  for (int k = 0; k < rank; ++k) {
    pyops_dim_info dim = dims[k];
    // Nothing has bounded these strides.
    if (in_span.empty() || dim.extent == 1) dim.in_stride = 0;
    if (out_span.empty() || lengths[k] == 1) dim.out_stride = 0;
    axes[k] = cropped_axis(dim, k, lengths[k], in_offset);
  }
}

CheckedRemap::CheckedRemap(const pyops_dim_info* dims, int32_t rank, int64_t element_size,
                           int32_t last_mode) {
  require_dims(dims, rank, element_size);
  layout.axes.resize(rank);
  const CheckedAxes checked(dims, rank, element_size, element_size, last_mode, layout.axes.data());
  layout.item = element_size;
  layout.in_offset = checked.in_offset;
  in_span = checked.in_span;
  out_span = checked.out_span;
}

TypedDims::TypedDims(const pyops_dim_info* given, int32_t rank, int32_t dtype, int32_t last)
    : last_mode(last) {
  require_dims(given, rank, 0);
  dims.assign(given, given + rank);
  Shape shapes[2];
  Shape strides[2];
  for (int k = 0; k < rank; ++k) {
    shapes[0].push_back(dims[k].extent);
    shapes[1].push_back(checked_length(dims[k], k, last_mode));
    strides[0].push_back(dims[k].in_stride);
    strides[1].push_back(dims[k].out_stride);
  }
  const auto array = [&](int k, const char* name) {
    const pyops_layout layout{dtype, rank, shapes[k].data(), strides[k].data()};
    return checked_layout(&layout, name);
  };
  in = array(0, "the input");
  out = array(1, "the result");
  remap(in, out);
}

RemapLayout TypedDims::remap(const ArrayLayout& in_copy, const ArrayLayout& out_copy) const {
  std::vector<pyops_dim_info> moved = dims;
  for (size_t k = 0; k < dims.size(); ++k) {
    moved[k].in_stride = in_copy.strides[k];
    moved[k].out_stride = out_copy.strides[k];
  }
  return CheckedRemap(moved.data(), moved.size(), in.dtype.size, last_mode).layout;
}

}  // namespace pyops

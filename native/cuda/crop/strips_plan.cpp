// Cuts a crop into strips.

#include "cuda/crop/strips.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "common/crop/cast.h"
#include "cuda/runtime/tuning.h"

namespace pyops::cuda {
namespace {

using Axes = std::vector<CropAxis>;

// Moves the cells of a dense innermost axis in the widest unit that every array allows.
void widen(CropLayout& layout, uint64_t pointer_bits) {
  const int size = layout.call.source_dtype.size;
  CropAxis& inner = layout.axes[0];
  const Shape strides = layout.source_strides(inner);
  const bool dense = inner.window_stride == size &&
                     std::all_of(strides.begin(), strides.end(), [&](auto s) { return s == size; });
  const bool one_constant = layout.given[layout.kConstant] != CropLayout::Given::as_array;
  if (inner.cropped() || !dense || (layout.fills() && !one_constant)) return;
  inner.slot = -1;
  inner.source_stride = inner.window_stride = 0;
  const int64_t bytes = inner.length * size;
  const int unit = std::max(size, alignment_of(pointer_bits | bytes | layout.source_stride_bits() |
                                                   layout.window_stride_bits(),
                                               16));
  inner.source_stride = inner.window_stride = unit;
  inner.extent = inner.length = bytes / unit;
  layout.call.source_dtype = layout.call.window_dtype = {Kind::opaque, false, unit};
  if (inner.length == 1 && layout.rank() > 1) layout.axes.erase(layout.axes.begin());
}

bool has_kernel(const CropCall& call, bool computes) {
  const DType from = call.source_dtype;
  const DType to = call.window_dtype;
  if (from != to || computes) {
    const auto usual = [](DType dtype) { return !dtype.swapped && dtype.kind != Kind::complex; };
    if (!usual(from) || !usual(to) || to.size == 1) return false;
  }
  return visit_strip_sizes(from.size, to.size, [](auto, auto) {});
}

// The cells of the source that one window can reach along an axis.
int64_t reach(const CropAxis& axis) {
  const bool repeats = axis.mode != Mode::constant && axis.mode != Mode::edge;
  return repeats ? axis.extent : std::min(axis.extent, axis.length);
}

// Whether offsets along an axis fit 32 bits, with those along one more.
bool has_near_cells(const CropLayout& layout, const CropAxis& axis) {
  const auto near = [](int64_t cells, int64_t stride) {
    return std::abs(stride) < (int64_t{1} << 30) / cells;
  };
  const Shape strides = layout.source_strides(axis);
  return std::all_of(strides.begin(), strides.end(),
                     [&](auto s) { return near(reach(axis), s); }) &&
         near(axis.length, axis.constant_stride) && near(axis.length, axis.mean_stride) &&
         near(axis.length, axis.std_stride);
}

CropAxis take(Axes& axes, Axes::iterator which) {
  if (which == axes.end()) return {};
  const CropAxis axis = *which;
  axes.erase(which);
  return axis;
}

// The axis along which the source is denser than along the run, if there is one.
CropAxis take_across(Axes& axes, const StripArgs& args) {
  const auto spacing = [](const CropAxis& axis) {
    return axis.length > 1 && axis.source_stride != 0 ? std::abs(axis.source_stride) : INT64_MAX;
  };
  const auto densest = std::min_element(axes.begin(), axes.end(),
                                        [&](auto& a, auto& b) { return spacing(a) < spacing(b); });
  const bool wins = densest != axes.end() &&
                    spacing(*densest) < std::min(spacing(args.inner), spacing(args.line));
  return take(axes, wins ? densest : axes.end());
}

// The innermost axis that is long enough for a strip, or else the longest that can be walked.
Axes::iterator find_walk(Axes& axes) {
  const auto worth = [](const CropAxis& axis) {
    return axis.has_own_values() ? 0 : std::min<int64_t>(axis.length, 2 * kStripBatch);
  };
  const auto best = std::max_element(axes.begin(), axes.end(),
                                     [&](auto& a, auto& b) { return worth(a) < worth(b); });
  return best != axes.end() && worth(*best) > 1 ? best : axes.end();
}

}  // namespace

std::optional<StripArgs> plan_strips(const CropLayout& given, uint64_t source_bits,
                                     uint64_t window_bits) {
  if (given.axes.empty() || given.has_empty_source()) return {};
  CropLayout layout = given;
  const CropCall& call = layout.call;
  StripArgs args{};
  args.computes = CropCast(call.source_dtype, call.window_dtype, call.normalises).computes();
  if (!has_kernel(call, args.computes) || !call.constant.plain ||
      (source_bits | layout.source_stride_bits()) % call.source_dtype.size != 0 ||
      (window_bits | layout.window_stride_bits()) % call.window_dtype.size != 0) {
    return {};
  }
  if (call.source_dtype == call.window_dtype && !args.computes) {
    widen(layout, source_bits | window_bits);
  }
  Axes& axes = layout.axes;
  const int size = call.window_dtype.size;
  const auto too_long = [](const CropAxis& axis) {
    return std::max(axis.length, reach(axis)) > kMostStripCells;
  };
  if (axes[0].window_stride != size || std::any_of(axes.begin(), axes.end(), too_long)) return {};

  const int cells = strip_vector_cells(size);
  const int64_t short_run = (axes[0].length % cells == 0 ? 4 : 8) * cells;
  if (axes.size() > 1 && axes[0].length < short_run &&
      axes[1].window_stride == axes[0].length * size) {
    args.inner = take(axes, axes.begin());
  }
  args.line = take(axes, axes.begin());
  const int64_t run_cells = args.inner.length * args.line.length;
  if (run_cells > kMostStripCells || !has_near_cells(layout, args.inner) ||
      !has_near_cells(layout, args.line)) {
    return {};
  }
  window_bits |= layout.window_stride_bits();
  const int64_t vector_bytes = cells * size;
  const int64_t grain = run_cells * size >= kLeastSectoredBytes ? kSectorBytes : vector_bytes;
  const int64_t run_bytes = run_cells * size + grain - alignment_of(window_bits, grain);
  const int64_t vectors = rounded_up(run_bytes, grain) / vector_bytes;
  args.skew_mask = grain - 1;

  args.others[0] = take_across(axes, args);
  const bool across = args.others[0].length > 1;
  const auto walk = find_walk(axes);
  const int64_t rows = walk == axes.end() ? 1 : walk->length;
  args.along_run =
      !args.line.has_own_values() && rows < 2 * kStripBatch && rows < vectors / kNearVectors;
  if (!args.along_run) args.walk = take(axes, walk);
  if (!across) args.others[0] = take(axes, axes.begin());
  if (axes.size() >= args.kMostOthers) return {};
  std::copy(axes.begin(), axes.end(), args.others + 1);
  args.other_count = axes.size() + (args.others[0].cropped() || args.others[0].length > 1);

  const int64_t all_vectors =
      given.result_cells() * given.call.window_dtype.size * call.window_count / vector_bytes;
  const int64_t most_steps =
      std::clamp<int64_t>(all_vectors / kStripsToFillDevice, kStripBatch, kStripSteps);
  const int64_t beside = across ? args.others[0].length : 1;
  int64_t lanes = vectors;
  int64_t phases = 1;
  if (args.along_run) {
    // A step passes whole cells of the line, so that positions on the inner axis stay.
    const int64_t whole = args.inner.length / std::gcd<int64_t>(args.inner.length, cells);
    lanes = std::min(divide_up(vectors, most_steps), divide_up(kVectorsPerStep, beside));
    lanes = rounded_up(std::max(lanes, kNearVectors),
                       std::lcm(whole, across ? kNearVectors : kSectorBytes / vector_bytes));
  } else {
    // A step passes whole sectors, or whole vectors if the strips would then be too short.
    const auto rows_in = [&](int bytes) {
      return bytes / alignment_of(args.walk.window_stride, bytes);
    };
    const bool is_long = rows >= 2 * kStripBatch * rows_in(kSectorBytes);
    const int whole = rows_in(is_long ? kSectorBytes : vector_bytes);
    phases = std::min(divide_up(rows, most_steps), divide_up(kVectorsPerStep, vectors * beside));
    phases = rounded_up(phases, whole);
  }
  const int64_t all_steps = args.along_run ? divide_up(vectors, lanes) : divide_up(rows, phases);
  args.steps = rounded_up(divide_up(all_steps, divide_up(all_steps, most_steps)), kStripBatch);
  const int64_t bands = divide_up(all_steps, args.steps);
  const int64_t near = across ? std::min(lanes, kNearVectors) : lanes;
  const int64_t far = divide_up(lanes, near);

  double threads = double(near) * far * phases * bands;
  for (int k = 0; k < args.kMostOthers; ++k) {
    threads *= args.others[k].length;
    args.other_lengths[k] = Divider<uint32_t>(args.others[k].length);
  }
  if (threads * call.window_count > INT32_MAX) return {};
  args.call = call;
  args.window_threads = Divider<uint32_t>(threads);
  args.near_vectors = Divider<uint32_t>(near);
  args.far_vectors = Divider<uint32_t>(far);
  args.phases = Divider<uint32_t>(phases);
  args.bands = Divider<uint32_t>(bands);
  args.inner_length = Divider<uint32_t>(args.inner.length);
  args.step = Divider<uint32_t>(args.along_run ? lanes * cells : phases);
  args.line_step = lanes * cells / args.inner.length;
  args.run_cells = run_cells;
  args.threads = threads * call.window_count;
  args.block_windows = 1 + divide_up(kStripThreads - 1, args.window_threads.divisor);
  args.one_value = (args.inner.mean_stride | args.inner.std_stride | args.line.mean_stride |
                    args.line.std_stride) == 0;
  return args;
}

}  // namespace pyops::cuda

// Turns the computed modes into extensions and statistics, in NumPy's order: an axis's lines take
// in the pads of the axes before it.

#include "ops/computed_pad.h"

#include <algorithm>

#include "cpu/lines.h"
#include "cuda/lines.h"

namespace pyops {
namespace {

static_assert(PYOPS_MODE_MAXIMUM + Statistic::minimum == PYOPS_MODE_MINIMUM &&
              PYOPS_MODE_MAXIMUM + Statistic::median == PYOPS_MODE_MEDIAN);

template <class Work>
class Step final : public Kernel {
 public:
  Step(const Work& work, const Walk& lines, int64_t offset)
      : work_(work), lines_(lines), offset_(offset) {
    if constexpr (cuda::kBuilt) cuda_ = cuda::plan_lines(work, lines);
  }

  int64_t scratch_size(bool on_cpu) const override {
    return on_cpu || !cuda_ ? 0 : cuda_->scratch_size();
  }

  void run(char* const* operands, const Context& context) const override {
    char* const first = operands[0] + offset_;
    context.on_cpu() ? cpu::run_lines(work_, lines_, first) : cuda_->run(&first, context);
  }

 private:
  Work work_;
  Walk lines_;
  int64_t offset_;
  std::unique_ptr<const cuda::Launcher> cuda_;
};

// Adds the steps of one axis.
class AxisSteps {
 public:
  AxisSteps(std::vector<std::unique_ptr<Kernel>>& steps, DType dtype, const RemapLayout& padded,
            int k, const SideOptions* options)
      : steps_(steps), dtype_(dtype), axis_(padded.axes[k]), options_(options) {
    ArrayLayout lines;
    for (int other = 0; other < padded.rank(); ++other) {
      const Axis& axis = padded.axes[other];
      lines.shape.push_back(other == k ? 1 : other < k ? axis.length() : axis.extent);
      lines.strides.push_back(axis.out_stride);
      if (other >= k) offset_ += axis.before * axis.out_stride;
    }
    lines_ = Walk(lines, lines.memory_order());
  }

  void add(int32_t mode) {
    const int64_t nothing[] = {0, 0};
    if (mode == PYOPS_MODE_LINEAR_RAMP) return extend(Extension::ramp, nothing, INT64_MAX);
    if (mode <= PYOPS_MODE_MEDIAN) return summarise(Statistic::Rule(mode - PYOPS_MODE_MAXIMUM));
    if (axis_.extent == 1) return extend(Extension::repeat, nothing, INT64_MAX);
    reflect(mode == PYOPS_MODE_REFLECT_ODD);
  }

 private:
  int64_t width(int side) const { return side == 0 ? axis_.before : axis_.after; }

  // The offset of the cell that is `distance` outside the interior.
  int64_t outside(int side, int64_t distance) const {
    return (side == 0 ? -distance : axis_.extent - 1 + distance) * axis_.out_stride;
  }

  // Calls add(dtype, part, offset) for the real and the imaginary parts.
  template <class Add>
  void for_parts(Add add) const {
    const DType real = dtype_.real_part();
    for (int part = 0; part * real.size < dtype_.size; ++part) {
      add(real, part, offset_ + part * real.size);
    }
  }

  // Adds up to `most` cells to those that each side has.
  void extend(Extension::Rule rule, const int64_t (&done)[2], int64_t most,
              bool repeats_edge = false) {
    for_parts([&](DType real, int part, int64_t offset) {
      Extension extension{real, rule, repeats_edge, {}};
      for (const int side : {0, 1}) {
        extension.sides[side] = {
            outside(side, done[side]), side == 0 ? -axis_.out_stride : axis_.out_stride,
            std::clamp<int64_t>(width(side) - done[side], 0, most), options_[side].end[part]};
      }
      if (extension.sides[0].count + extension.sides[1].count == 0) return;
      steps_.push_back(std::make_unique<Step<Extension>>(extension, lines_, offset));
    });
  }

  // Each round mirrors as many whole copies of the interior as there are by then.
  void reflect(bool skips_edge) {
    const int64_t copy = axis_.extent - skips_edge;
    for (int64_t done[] = {0, 0}; done[0] < width(0) || done[1] < width(1);) {
      const int64_t most = (done[0] + copy + done[1]) / copy * copy;
      extend(Extension::mirror, done, most, !skips_edge);
      for (const int side : {0, 1}) done[side] = std::min(done[side] + most, width(side));
    }
  }

  // A side's statistic goes to its first cell, and is repeated from there.
  void summarise(Statistic::Rule rule) {
    const auto count_of = [&](int side) {
      return std::min(options_[side].stat_length, axis_.extent);
    };
    const bool shared =
        width(0) > 0 && width(1) > 0 && std::min(count_of(0), count_of(1)) == axis_.extent;
    for (int side = shared; side < 2; ++side) {
      if (width(side) == 0) continue;
      const int64_t count = count_of(side);
      Statistic statistic{dtype_,
                          count == 0 ? Statistic::mean : rule,
                          side * (axis_.extent - count) * axis_.out_stride,
                          axis_.out_stride,
                          count,
                          {outside(side, 1), outside(shared ? 0 : side, 1)}};
      const auto add = [&](DType dtype, int, int64_t offset) {
        statistic.dtype = dtype;
        steps_.push_back(std::make_unique<Step<Statistic>>(statistic, lines_, offset));
      };
      statistic.rule == Statistic::mean ? for_parts(add) : add(dtype_, 0, offset_);
    }
    extend(Extension::repeat, {1, 1}, INT64_MAX);
  }

  std::vector<std::unique_ptr<Kernel>>& steps_;
  DType dtype_;
  Axis axis_;
  const SideOptions* options_;
  Walk lines_;  // a line starts at its interior's first cell
  int64_t offset_ = 0;
};

}  // namespace

std::vector<SideOptions> checked_side_options(const TypedDims& dims,
                                              const pyops_pad_options& options) {
  const DType dtype = dims.in.dtype;
  if (dtype.kind == Kind::opaque) fail(Status::type, "a computed mode needs a numeric dtype");
  const int parts = dtype.kind == Kind::complex ? 2 : 1;
  std::vector<SideOptions> sides(2 * dims.dims.size());
  for (size_t k = 0; k < sides.size(); ++k) {
    const pyops_dim_info& dim = dims.dims[k / 2];
    if (dim.mode <= PYOPS_MODE_WRAP && (dim.before > 0 || dim.after > 0)) {
      fail(Status::value, "axis ", k / 2, " has an index mode, and another axis a computed one");
    }
    if (options.end_values) std::copy_n(options.end_values + k * parts, parts, sides[k].end);
    if (!options.stat_length || dim.mode < PYOPS_MODE_MAXIMUM || dim.mode > PYOPS_MODE_MEDIAN) {
      continue;
    }
    const int64_t length = sides[k].stat_length = options.stat_length[k];
    if (length < 0) fail(Status::value, "stat_length is negative on axis ", k / 2, ": ", length);
    const bool gives_nan = dim.mode >= PYOPS_MODE_MEAN && dtype.real_part().is_float();
    if (length == 0 && !gives_nan) {
      fail(Status::value, "stat_length of 0 yields no value for padding axis ", k / 2);
    }
  }
  return sides;
}

std::vector<std::unique_ptr<Kernel>> computed_steps(const TypedDims& dims,
                                                    const RemapLayout& padded,
                                                    const std::vector<SideOptions>& options) {
  std::vector<std::unique_ptr<Kernel>> steps;
  for (int k = 0; k < padded.rank(); ++k) {
    if (!padded.axes[k].padded()) continue;
    AxisSteps(steps, dims.in.dtype.native(), padded, k, &options[2 * k]).add(dims.dims[k].mode);
  }
  return steps;
}

}  // namespace pyops

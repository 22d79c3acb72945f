// Turns the computed modes into extensions and statistics, in NumPy's order: an axis's lines take
// in the pads of the axes before it.

#include "ops/pad/computed.h"

#include <algorithm>
#include <variant>

#include "core/boxes.h"
#include "cpu/pad_computed/plan.h"
#include "cpu/remap/plan.h"
#include "cuda/pad_computed/plan.h"
#include "cuda/remap/plan.h"
#include "ops/back_ends.h"

namespace pyops {
namespace {

static_assert(PYOPS_MODE_MAXIMUM + Statistic::minimum == PYOPS_MODE_MINIMUM &&
              PYOPS_MODE_MAXIMUM + Statistic::median == PYOPS_MODE_MEDIAN);

// Some lines of the result. Each starts at its interior's first cell.
struct Lines {
  Walk walk;
  int64_t offset;
};

struct Step {
  std::variant<Extension, Statistic> work;
  Lines lines;
};

// Adds the steps of one axis.
class AxisSteps {
 public:
  // If it is `swept`, the lines within the interior have their statistics already.
  AxisSteps(std::vector<Step>& steps, DType dtype, const RemapLayout& padded, int k,
            const SideOptions* options, bool swept)
      : steps_(steps), dtype_(dtype), axis_(padded.axes[k]), options_(options) {
    ArrayLayout box;
    int64_t offset = 0;
    for (int other = 0; other < padded.rank(); ++other) {
      const Axis& axis = padded.axes[other];
      box.shape.push_back(other == k ? 1 : other < k ? axis.length() : axis.extent);
      box.strides.push_back(axis.out_stride);
      if (other >= k) offset += axis.before * axis.out_stride;
    }
    const auto lines_at = [&](int64_t start) { return Lines{{box, box.memory_order()}, start}; };
    lines_ = lines_at(offset);
    if (!swept) unsummarised_.push_back(lines_);
    for (int other = 0; swept && other < k; ++other) {
      const Axis& axis = padded.axes[other];
      if ((box.shape[other] = axis.before) > 0) unsummarised_.push_back(lines_at(offset));
      offset += axis.before * axis.out_stride;
      if ((box.shape[other] = axis.after) > 0) {
        unsummarised_.push_back(lines_at(offset + axis.extent * axis.out_stride));
      }
      box.shape[other] = axis.extent;
    }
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
      add(real, part, part * real.size);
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
      steps_.push_back({extension, {lines_.walk, lines_.offset + offset}});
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
        for (const Lines& lines : unsummarised_) {
          steps_.push_back({statistic, {lines.walk, lines.offset + offset}});
        }
      };
      statistic.rule == Statistic::mean ? for_parts(add) : add(dtype_, 0, 0);
    }
    extend(Extension::repeat, {1, 1}, INT64_MAX);
  }

  std::vector<Step>& steps_;
  DType dtype_;
  Axis axis_;
  const SideOptions* options_;
  Lines lines_;
  std::vector<Lines> unsummarised_;
};

std::vector<Step> steps_after(const cpu::Sweep* sweep, const TypedDims& dims,
                              const RemapLayout& padded, const std::vector<SideOptions>& options) {
  std::vector<Step> steps;
  for (int k = 0; k < padded.rank(); ++k) {
    if (!padded.axes[k].padded()) continue;
    AxisSteps(steps, dims.in.dtype.native(), padded, k, &options[2 * k], sweep && sweep->serves(k))
        .add(dims.dims[k].mode);
  }
  return steps;
}

// Offers the sweep the axes that take one and the same statistic of their whole lines.
cpu::Sweep sweep_of(const TypedDims& dims, const RemapLayout& padded,
                    const std::vector<SideOptions>& options) {
  const DType dtype = dims.in.dtype.native();
  const int32_t last = dtype.kind == Kind::complex ? PYOPS_MODE_MINIMUM : PYOPS_MODE_MEAN;
  int32_t chosen = PYOPS_MODE_MAXIMUM;
  AxisList axes;
  for (int k = 0; k < padded.rank(); ++k) {
    const int32_t mode = dims.dims[k].mode;
    const int64_t length = std::min(options[2 * k].stat_length, options[2 * k + 1].stat_length);
    if (!padded.axes[k].padded() || length < padded.axes[k].extent) continue;
    if (mode < PYOPS_MODE_MAXIMUM || mode > last || (!axes.empty() && mode != chosen)) continue;
    chosen = mode;
    axes.push_back(k);
  }
  return {padded, dtype, Statistic::Rule(chosen - PYOPS_MODE_MAXIMUM), axes};
}

// For one back end: a copy, and then the steps.
class ComputedPad final : public Kernel {
 public:
  ComputedPad(const TypedDims& dims, const RemapLayout& padded,
              const std::vector<SideOptions>& options, bool on_cpu) {
    if (on_cpu) {
      cpu::Sweep sweep = sweep_of(dims, padded, options);
      add(steps_after(&sweep, dims, padded, options),
          [](const auto& work, const Walk& lines) { return cpu::plan_lines(work, lines); });
      bool sweeps = false;
      for (int k = 0; k < padded.rank(); ++k) sweeps |= sweep.serves(k);
      copy_ = sweeps ? cpu::plan_sweep(std::move(sweep))
                     : cpu::plan_remap(simplify(interior_of(padded)));
    } else if constexpr (cuda::kBuilt) {
      // This also zeroes the pads, since a GPU writes a dense result faster than its interior.
      copy_ = cuda::plan_remap(simplify(padded));
      add(steps_after(nullptr, dims, padded, options),
          [](const auto& work, const Walk& lines) { return cuda::plan_lines(work, lines); });
    }
  }

  int64_t scratch_size(bool on_cpu) const override {
    int64_t bytes = 0;
    for (const Pass& pass : passes_) bytes = std::max(bytes, pass.kernel->scratch_size(on_cpu));
    return bytes;
  }

  void run(char* const* operands, const Context& context) const override {
    char* const without_fill[] = {operands[0], operands[1], nullptr};
    copy_->run(without_fill, context);
    for (const Pass& pass : passes_) {
      char* const first = operands[0] + pass.offset;
      pass.kernel->run(&first, context);
    }
  }

 private:
  struct Pass {
    KernelPointer kernel;
    int64_t offset;
  };

  template <class Plan>
  void add(const std::vector<Step>& steps, Plan plan) {
    for (const Step& step : steps) {
      const auto plan_work = [&](const auto& work) { return plan(work, step.lines.walk); };
      passes_.push_back({std::visit(plan_work, step.work), step.lines.offset});
    }
  }

  KernelPointer copy_;
  std::vector<Pass> passes_;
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

KernelPointer computed_pad(const TypedDims& dims, const RemapLayout& padded,
                           const std::vector<SideOptions>& options) {
  const auto make = [=](bool on_cpu) {
    return std::make_unique<ComputedPad>(dims, padded, options, on_cpu);
  };
  return std::make_unique<OnDemand<decltype(make)>>(make);
}

}  // namespace pyops

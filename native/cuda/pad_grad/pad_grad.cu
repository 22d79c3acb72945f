// Chooses the kernel of pad's gradient, and holds the one for any layout: a thread sums the sources
// of one cell, in double precision.

#include <algorithm>
#include <utility>

#include "cuda/pad_grad/kernels.cuh"
#include "cuda/pad_grad/tuning.h"

namespace pyops::cuda {
namespace {

const KernelName kName{Device::cuda, "pad_grad.cells"};

// Every axis has length 2 or more, so this serves any gradient of fewer than 2^33 cells.
constexpr int kMaxAxes = 32;

struct CellArgs {
  struct Step {
    FoldedAxis<int64_t> folded;
    Divider<uint64_t> extent;
    int64_t dx_stride;
    int64_t grad_stride;
  };

  char* dx;
  const char* grad;
  uint64_t count;
  int rank;
  Step steps[kMaxAxes];  // innermost first
};

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    pad_grad_cells(const __grid_constant__ CellArgs args) {
  uint64_t rest = uint64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (rest >= args.count) return;
  // The axes on which the cell has several sources.
  struct Open {
    Readers<int64_t> first;
    Readers<int64_t> now;
    int64_t stride;
  } open[kMaxAxes];
  int open_count = 0;
  char* dx = args.dx;
  const char* grad = args.grad;
#pragma unroll 1
  for (int k = 0; k < args.rank; ++k) {
    const CellArgs::Step& step = args.steps[k];
    const int64_t index = step.extent.split(rest);
    dx += index * step.dx_stride;
    if (step.folded.is_plain(index)) {
      grad += (step.folded.before + index) * step.grad_stride;
    } else {
      const Readers<int64_t> sources = step.folded.readers(index);
      open[open_count++] = {sources, sources, step.grad_stride};
    }
  }
  const auto read = [](const char* cell) {
    return number_cast<double>(load_number_if<T>(true, cell));
  };
  double sum = open_count == 0 ? read(grad) : -0.0;
  for (int carried = 0; carried < open_count;) {
    const char* row = grad;
    for (int k = 1; k < open_count; ++k) row += open[k].now.position * open[k].stride;
    const int64_t stride = open[0].stride;
    for (auto s = open[0].first; s.valid(); s.next()) sum += read(row + s.position * stride);
    for (carried = 1; carried < open_count; ++carried) {
      Open& axis = open[carried];
      axis.now.next();
      if (axis.now.valid()) break;
      axis.now = axis.first;
    }
  }
  *reinterpret_cast<T*>(dx) = number_cast<T>(sum);
}

bool suits_tuned_kernels(const PadGradLayout& layout) {
  constexpr int64_t kLimit = INT32_MAX - (1 << 20);
  const int64_t size = layout.dtype.size;
  for (const Axis& axis : layout.axes) {
    if (axis.out_stride < 0 || axis.length() > kLimit / 2) return false;
  }
  return layout.has_dense_dx() && layout.axes.back().out_stride == size &&
         std::max(layout.count(), layout.grad_reach() / size) <= kLimit;
}

// What the choice of a kernel depends on. The line is the innermost padded axis.
struct Traits {
  int padded_axes = 0;
  double terms = 1;  // of the cell that has most
  double line_terms = 1;
  double row_sources = 1;  // the gradient's lines for one of dx
  double plain_share;      // with several padded axes, at most dx's size over the gradient's

  explicit Traits(const PadGradLayout& layout) : plain_share(layout.plain_share()) {
    double line_growth = 1;
    for (const Axis& axis : layout.axes) {
      if (!axis.padded()) continue;
      ++padded_axes;
      line_terms = axis.most_terms();
      terms *= line_terms;
      row_sources *= std::exchange(line_growth, static_cast<double>(axis.length()) / axis.extent);
    }
    if (padded_axes > 1) plain_share = std::min(plain_share, 1 / (row_sources * line_growth));
  }
};

class PadGradLauncher final : public Kernel {
 public:
  explicit PadGradLauncher(const PadGradLayout& layout)
      : dx_offset_(layout.dx_offset), grad_offset_(layout.grad_offset) {
    if (suits_tuned_kernels(layout)) choose_tuned_kernel(layout);
    args_.count = layout.count();
    args_.rank = layout.axes.size();
    for (int k = 0; k < args_.rank && k < kMaxAxes; ++k) {
      const Axis& axis = layout.axes[args_.rank - 1 - k];
      args_.steps[k] = {FoldedAxis<int64_t>(axis), Divider<uint64_t>(axis.extent), axis.in_stride,
                        axis.out_stride};
    }
    kernel_ = visit_float(layout.dtype,
                          [](auto tag) { return pad_grad_cells<typename decltype(tag)::type>; });

    if (!in_tiles_ && !rows_) kName.choose();
  }

  void run(char* const* given, const Context& context) const override {
    const DeviceScope scope(context.device);
    char* const operands[] = {given[0] + dx_offset_, given[1] + grad_offset_};
    if (in_tiles_) return in_tiles_->run(operands, context);
    if (rows_ && misalignment(operands[0], sizeof(uint4)) == 0)
      return rows_->run(operands, context);
    if (args_.rank > kMaxAxes) {
      fail(Status::unsupported, "grad has ", args_.rank, " axes that cannot be merged; CUDA takes ",
           kMaxAxes);
    }
    CellArgs args = args_;
    args.dx = operands[0];
    args.grad = operands[1];
    launch(kernel_, {divide_up(args.count, kBlockThreads), kBlockThreads}, context.stream, args);
  }

 private:
  // The first kernel that suits the layout, and can do it, is taken.
  void choose_tuned_kernel(const PadGradLayout& layout) {
    const Traits it(layout);
    const auto attempt = [&](auto plan, bool suits) {
      if (suits && !in_tiles_ && !rows_) in_tiles_ = plan(layout);
    };
    const Axis& last = layout.axes.back();
    const int64_t row_bytes = last.extent * layout.dtype.size;
    const bool is_plain = it.line_terms == 1;
    const bool is_mixed =
        it.row_sources > kMostSourcesPerStagedRow || it.terms > kMostTermsPerThread;
    const bool is_border = it.plain_share < kMostFoldedPlainShare;
    const bool is_volume = it.padded_axes > 2;
    const bool is_short = row_bytes < kLongCellBytes;
    const bool batch_suits = !is_plain && it.terms <= kMostBatchTerms &&
                             std::none_of(layout.axes.begin(), layout.axes.end(), has_wide_edges);
    const bool blocks_suit = !is_plain && it.terms <= kMostSingleTerms;
    const bool sums_suit = !is_plain && (last.padded() || layout.axes.end()[-2].padded()) &&
                           std::max(it.line_terms, it.terms / it.line_terms) <= kMostSingleTerms;
    const bool has_deep_rows = layout.dtype.size < 8 && it.terms > 2 * it.line_terms &&
                               it.row_sources > most_sources_per_deep_row(layout.dtype.size);
    // Staging costs as many instructions for a half as for a word.
    const bool has_slow_halves =
        layout.dtype.size == 2 && it.padded_axes > 1 &&
        (is_mixed || is_border || layout.plain_share() < kMostBatchedHalfPlainShare ||
         !last.padded());

    attempt(plan_pad_grad_batch,
            batch_suits && (has_slow_halves || (is_volume && it.terms < kFewVolumeTerms)));
    attempt(plan_pad_grad_blocks,
            blocks_suit && (is_mixed || (is_border && row_bytes <= kMostStagedRowBytes)));
    attempt(plan_pad_grad_batch,
            batch_suits && (is_mixed || is_border || is_volume || has_deep_rows));
    attempt(plan_pad_grad_sums, sums_suit && is_mixed);
    attempt(plan_pad_grad_staged, it.terms <= kMostSingleTerms);
    attempt(plan_pad_grad_batch, batch_suits && !last.padded());
    if (!in_tiles_ && blocks_suit) rows_ = plan_pad_grad_lines(layout);
    attempt(plan_pad_grad_blocks, blocks_suit && is_short);
    attempt(plan_pad_grad_batch, batch_suits && is_short);
    attempt(plan_pad_grad_sums, sums_suit && is_short);
    const double row_terms = has_long_ends(last) ? it.terms / it.line_terms : it.terms;
    if (!in_tiles_ && !rows_ && row_terms <= kMostSingleTerms) rows_ = plan_pad_grad_rows(layout);
  }

  KernelPointer in_tiles_;
  KernelPointer rows_;
  int64_t dx_offset_;
  int64_t grad_offset_;
  CellArgs args_{};
  void (*kernel_)(CellArgs);
};

}  // namespace

KernelPointer plan_pad_grad(const PadGradLayout& layout) {
  return std::make_unique<PadGradLauncher>(layout);
}

}  // namespace pyops::cuda

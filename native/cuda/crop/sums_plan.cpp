// Shares the cells of dx among the threads of crop_grad.

#include "cuda/crop/sums.h"

#include <algorithm>
#include <cstdlib>

namespace pyops::cuda {
namespace {

// The innermost axis that fills a thread's rows and leaves a warp neighbouring cells, or else the
// longest.
int find_walk(const std::vector<CropAxis>& axes) {
  int longest = 0;
  int64_t inner_cells = 1;
  for (int k = 0; k < static_cast<int>(axes.size()); inner_cells *= axes[k++].extent) {
    if (inner_cells >= kSumNeighbours && axes[k].extent >= kSumRows) return k;
    if (axes[k].extent >= axes[longest].extent) longest = k;
  }
  return longest;
}

}  // namespace

template <bool kAny>
std::optional<SumArgs<kAny>> plan_sums(const CropLayout& layout, const WindowGrid& grid) {
  using Args = SumArgs<kAny>;
  using Index = typename Args::Index;
  Args args{};
  args.call = layout.call;
  args.grid = grid;
  args.walk_cut = -1;
  int64_t threads = 1;
  const auto next_digit = [&](int64_t radix) {
    const auto fitted = [](int64_t n) { return Divider<Index>(kAny || n <= INT32_MAX ? n : 1); };
    const typename Args::Digit digit{fitted(threads), fitted(radix)};
    threads *= radix;
    return digit;
  };
  const int walk = find_walk(layout.axes);
  for (int k = 0; k < layout.rank(); ++k) {
    const CropAxis& axis = layout.axes[k];
    typename Args::Digit digit;
    if (k == walk) {
      while ((threads << args.phase_bits) < 2 * kSumNeighbours &&
             (int64_t{kSumRows} << args.phase_bits) < axis.extent) {
        ++args.phase_bits;
      }
      args.phase = next_digit(1 << args.phase_bits);
      args.walk = {axis, next_digit(divide_up(axis.extent, kSumRows << args.phase_bits))};
    } else if (axis.cropped() && !args.line.axis.cropped()) {
      args.line = {axis, digit = next_digit(axis.extent)};
    } else if (args.other_count < Args::kMostOthers) {
      args.others[args.other_count++] = {axis, digit = next_digit(axis.extent)};
    } else {
      return {};
    }
    for (int cut = 0; cut < grid.kMostCuts; ++cut) {
      if (grid.cuts[cut].place != k) continue;
      args.cut_digits[cut] = digit;
      if (k == walk) args.walk_cut = cut;
    }
  }
  args.source_threads = next_digit(layout.call.source_count).unit;
  const auto too_long = [](const CropAxis& axis) {
    return std::max(axis.length, axis.extent) > kMostSumCells;
  };
  if (!kAny &&
      (threads > INT32_MAX || std::any_of(layout.axes.begin(), layout.axes.end(), too_long) ||
       std::abs(args.walk.axis.window_stride) > INT32_MAX >> args.phase_bits)) {
    return {};
  }
  args.threads = threads;
  int64_t bytes = layout.call.window_dtype.size;
  for (const CropAxis& axis : layout.axes) bytes *= axis.window_stride == bytes ? axis.length : 0;
  const int64_t share = bytes / args.source_threads.divisor;
  args.share = share <= 2 * kSumRows * layout.call.window_dtype.size ? share : 0;
  return args;
}

template std::optional<SumArgs<false>> plan_sums(const CropLayout&, const WindowGrid&);
template std::optional<SumArgs<true>> plan_sums(const CropLayout&, const WindowGrid&);

}  // namespace pyops::cuda

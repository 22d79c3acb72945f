// A row is one index along the outermost axis that is served, and a group all the rows that share
// its lines. Tasks follow from the layout alone, so that threads do not change any sum's order.

#include "cpu/pad_computed/sweep.h"

#include <algorithm>

#include "core/boxes.h"
#include "cpu/pad_computed/pad_computed.h"
#include "cpu/pad_computed/tuning.h"
#include "cpu/runtime/cursor.h"
#include "cpu/runtime/pool.h"
#include "cpu/runtime/streaming.h"

namespace pyops::cpu {

Sweep::Sweep(const RemapLayout& padded, DType dtype, Statistic::Rule rule, const AxisList& axes)
    : interior_(simplify(interior_of(padded))), in_offset_(padded.in_offset) {
  const RemapLayout interior = interior_of(padded);
  out_offset_ = interior.out_offset;
  bytes_ = interior.out_items() * interior.item;
  ArrayLayout in, out;
  for (const Axis& axis : padded.axes) {
    out.shape.push_back(axis.extent);
    out.strides.push_back(axis.out_stride);
    in.strides.push_back(axis.in_stride);
  }
  in.shape = out.shape;
  const AxisList order = out.memory_order();
  int64_t row_cells = interior.out_items();
  for (const int k : order) {
    const Axis& axis = padded.axes[k];
    row_cells /= axis.extent;
    if (std::count(axes.begin(), axes.end(), k) == 0 || row_cells > kMaxSweptRowCells) {
      if (lines_.empty()) groups_ *= axis.extent;
      continue;
    }
    const int64_t before = -axis.out_stride;
    const int64_t after = axis.extent * axis.out_stride;
    AxisList others = order;
    others.erase(std::find(others.begin(), others.end(), k));
    const Statistic statistic{
        dtype,       rule,
        0,           axis.in_stride,
        axis.extent, {axis.before > 0 ? before : after, axis.after > 0 ? after : before}};
    lines_.push_back({k, statistic, Walk(in, others), Walk(out, others)});
  }
}

bool Sweep::serves(int axis) const {
  return std::any_of(lines_.begin(), lines_.end(), [=](auto& lines) { return lines.axis == axis; });
}

template <class Reducer>
class Sweep::Run {
 public:
  Run(const Sweep& sweep, const char* in, char* out)
      : sweep_(sweep),
        outer_(sweep.lines_[0]),
        in_(in),
        out_(out),
        rows_(outer_.statistic.count),
        width_(outer_.in.count / sweep.groups_),
        band_rows_(divide_up(kSweepBandBytes, width_ * outer_.statistic.dtype.size)) {}

  void operator()() const { rows_ <= band_rows_ ? in_whole_groups() : in_slices(); }

 private:
  using State = typename Reducer::State;

  void in_whole_groups() const {
    const int64_t step = band_rows_ / rows_;
    parallel_for(divide_up(sweep_.groups_, step), sweep_.bytes_, [&](int64_t begin, int64_t end) {
      for (int64_t group = begin * step; group < end * step; group += step) {
        const int64_t stop = std::min(group + step, sweep_.groups_);
        ReadAhead ahead = band_at(stop, 0);
        finish_lines(outer_, group * width_, stop * width_, ahead);
        finish_rows(group * rows_, stop * rows_, ahead);
      }
    });
  }

  void in_slices() const {
    const int64_t lines = outer_.in.count;
    const int64_t most = std::min<int64_t>({kStatisticTasks / sweep_.groups_, rows_ / band_rows_,
                                            kSweepStateBytes / int64_t{sizeof(State)} / lines});
    const int64_t slices = std::max<int64_t>(most, 1);
    const int64_t slice_rows = divide_up(rows_, slices);
    std::vector<State> partial(slices > 1 ? slices * lines : 0);
    const auto run_tasks = [&](int64_t begin, int64_t end, State* own) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t group = task / slices;
        const int64_t slice = task % slices;
        State* const states = own ? own : &partial[slice * lines + group * width_];
        std::fill_n(states, width_, State{0});
        const int64_t stop = std::min((slice + 1) * slice_rows, rows_);
        for (int64_t row = slice * slice_rows; row < stop; row += band_rows_) {
          const int64_t next = std::min(row + band_rows_, stop);
          ReadAhead ahead = band_at(group, next);
          reduce(outer_, group * width_, width_, row, next, states, ahead);
          finish_rows(group * rows_ + row, group * rows_ + next, ahead);
        }
        if (own) write(outer_, group * width_, width_, states);
      }
    };
    parallel_for_with<State>(sweep_.groups_ * slices, sweep_.bytes_, slices > 1 ? 0 : width_,
                             run_tasks);
    if (slices == 1) return;
    merge_slices<Reducer>(partial.data(), slices, lines);
    write(outer_, 0, lines, partial.data());
  }

  // The statistics share the reading of the next band, whose latency their arithmetic then hides.
  ReadAhead band_at(int64_t group, int64_t row) const {
    if (outer_.statistic.stride <= 0) return {};
    const int64_t offset = outer_.in.offset_of(group * width_) + row * outer_.statistic.stride;
    const int64_t shares = sweep_.lines_.size() > 1 ? 2 : 1;
    return {in_, kReducedBlockBytes / shares, sweep_.in_offset_ + offset};
  }

  // Copies some rows, counted through all groups, and finds the statistics within each.
  void finish_rows(int64_t begin, int64_t end, ReadAhead& ahead) const {
    const int64_t all_rows = sweep_.groups_ * rows_;
    const auto cell_at = [&](int64_t row) -> int64_t {
      return Uint128(row) * sweep_.interior_.cell_count / all_rows;
    };
    sweep_.interior_.run_cells(in_, nullptr, out_, cell_at(begin), cell_at(end), streams_);
    for (size_t k = 1; k < sweep_.lines_.size(); ++k) {
      const int64_t per_row = sweep_.lines_[k].in.count / all_rows;
      finish_lines(sweep_.lines_[k], begin * per_row, end * per_row, ahead);
    }
  }

  void finish_lines(const Lines& lines, int64_t begin, int64_t end, ReadAhead& ahead) const {
    State states[kLinesPerTile];
    for (; begin < end; begin += kLinesPerTile) {
      const int64_t count = std::min(end - begin, kLinesPerTile);
      std::fill_n(states, count, State{0});
      reduce(lines, begin, count, 0, lines.statistic.count, states, ahead);
      write(lines, begin, count, states);
    }
  }

  void reduce(const Lines& lines, int64_t line, int64_t count, int64_t begin, int64_t end,
              State* states, ReadAhead& ahead) const {
    reduce_(lines.statistic, lines.in, in_ + sweep_.in_offset_, line, count, begin, end, states,
            ahead);
  }

  void write(const Lines& lines, int64_t line, int64_t count, const State* states) const {
    write_results<Reducer>(lines.statistic, lines.out, out_ + sweep_.out_offset_, line, count,
                           states);
  }

  const Sweep& sweep_;
  const Lines& outer_;
  const char* in_;
  char* out_;
  int64_t rows_;
  int64_t width_;  // the cells of a row
  int64_t band_rows_;
  bool streams_ = worth_streaming(sweep_.interior_.layout, out_, sweep_.bytes_);
  decltype(&baseline::reduce_lines) reduce_ = PYOPS_ACTIVE_KERNEL(reduce_lines);
};

void Sweep::run(const char* in, char* out) const {
  if (lines_.empty()) return interior_.run(in, nullptr, out);
  visit_reducer(lines_[0].statistic,
                [&](auto tag) { Run<typename decltype(tag)::type>(*this, in, out)(); });
}

}  // namespace pyops::cpu
